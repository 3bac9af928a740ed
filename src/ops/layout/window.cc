#include "ops/layout/window.h"

#include "base/arithmetic.h"
#include "ops/schema/option_keys.h"

namespace hone {
namespace {

/// Keeps every sum of a size, a stride and an extent within an int.
constexpr int kMaxWindowCells = 1 << 28;

}  // namespace

WindowAxis WindowAxis::slide(int input, int taps, int stride, int dilation, Padding padding) {
  require(taps > 0 && stride > 0 && dilation > 0, "window size {}, stride {} and dilation {} must be above 0", taps,
          stride, dilation);
  require(std::max<std::int64_t>({input, stride, std::int64_t{taps} * dilation}) <= kMaxWindowCells,
          "its image, stride or window is past the limit of {} cells along one axis", kMaxWindowCells);
  WindowAxis axis{.input = input, .output = kUnknownSize, .taps = taps, .stride = stride, .dilation = dilation};
  if (input == kUnknownSize) return axis;
  if (padding == Padding::kSame) {
    axis.output = divide_up(input, stride);
    axis.padding = std::max((axis.output - 1) * stride + axis.extent() - input, 0) / 2;
  } else {
    require(axis.extent() <= input, "a window of {} does not fit an input of {} without padding", axis.extent(), input);
    axis.output = (input - axis.extent()) / stride + 1;
  }
  return axis;
}

Window Window::slide(const NodeView& node, const Shape& image, int height, int width) {
  const auto along = [&](int input, int taps, int stride, int dilation) {
    const bool was_empty =
        input == (std::int64_t{taps} - 1) * dilation && node.node().annotations.find<PaddedAsSame>() != nullptr;
    return was_empty ? WindowAxis::slide(0, taps, stride, dilation, Padding::kSame)
                     : WindowAxis::slide(input, taps, stride, dilation, node.option(opt::padding));
  };
  return {along(image[1], height, node.option(opt::stride_h), node.option(opt::dilation_h)),
          along(image[2], width, node.option(opt::stride_w), node.option(opt::dilation_w))};
}

Window Window::of(const NodeView& node) {
  const Shape& image = node.input(0).shape;
  if (node.has_input(1)) return slide(node, image, node.input(1).shape[1], node.input(1).shape[2]);
  return slide(node, image, node.option(opt::filter_h), node.option(opt::filter_w));
}

void Window::absorb(const NodeView& pad) {
  const std::vector<std::int64_t> cells = pad.constant_ints(1);
  y.input = pad.input(0).shape[1];
  x.input = pad.input(0).shape[2];
  y.padding += static_cast<int>(cells[2]);
  x.padding += static_cast<int>(cells[4]);
}

std::optional<NodeView> convolution_after_pad(const NodeView& node, const Uses& uses) {
  if (node.op() != Op::PAD || node.has_input(2) || !node.input(1).is_constant() || node.input(0).elements() == 0)
    return std::nullopt;
  const std::optional<NodeId> reader = uses.sole_consumer(node.output_id());
  if (!reader) return std::nullopt;
  const NodeView next(node.graph(), *reader);
  const Shape& before = node.input(0).shape;
  const Shape& after = node.output().shape;
  const bool fits = (next.op() == Op::CONV_2D || next.op() == Op::DEPTHWISE_CONV_2D) &&
                    next.input_id(0) == node.output_id() && before[0] == after[0] && before[3] == after[3];
  return fits ? std::optional(next) : std::nullopt;
}

}  // namespace hone
