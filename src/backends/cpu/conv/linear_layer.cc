#include "backends/cpu/conv/linear_layer.h"

#include <algorithm>

#include "backends/cpu/packing/int8_coding.h"
#include "ops/schema/option_keys.h"

namespace hone::cpu {
namespace {

std::optional<LinearQuantization> quantization_of(const NodeView& node) {
  return is_8_bit(node.output().type) ? std::optional(LinearQuantization(node)) : std::nullopt;
}

}  // namespace

LinearLayer LinearLayer::of_convolution(const NodeView& node, const Window& window) {
  Frame input = Frame::of_image(node.input(0));
  input.height = window.y.input;
  input.width = window.x.input;
  const int depth = node.op() == Op::DEPTHWISE_CONV_2D ? 1 : node.input(1).shape[3];
  return {node, window, input, Frame::of_image(node.output()), depth, quantization_of(node)};
}

LinearLayer LinearLayer::of_fully_connected(const NodeView& node) {
  const Shape& weights = node.input(1).shape;
  const auto rows = static_cast<int>(node.output().elements() / weights[0]);
  const auto element_bytes = static_cast<int>(element_size(node.output().type));
  return {node,
          {.y = {.input = rows, .output = rows}},
          {1, rows, 1, weights[1], element_bytes},
          {1, rows, 1, weights[0], element_bytes},
          weights[1],
          quantization_of(node)};
}

int LinearLayer::weight_zero() const {
  return quantization ? int8_input(node.input(1).type, quantization->weight_zero_point).zero : 0;
}

bool LinearLayer::takes_int8(const KernelTable& kernels) const {
  return quantization && kernels.gemm_int8.run != nullptr && (weight_zero() == 0 || groups() == 1);
}

Int8Input LinearLayer::input_bytes() const {
  return quantization ? int8_input(node.output().type, quantization->input_zero_point) : Int8Input{};
}

FloatClamp LinearLayer::clamp() const { return float_clamp(node.option(opt::activation)); }

WeightMatrix LinearLayer::weights(int taps_per_run) const {
  const bool channels_innermost = node.op() == Op::DEPTHWISE_CONV_2D;
  return {.channels = output.channels,
          .groups = groups(),
          .runs = taps() / taps_per_run,
          .run_length = taps_per_run * depth,
          .channel_stride = channels_innermost ? 1 : taps() * depth,
          .value_stride = channels_innermost ? output.channels : 1,
          .type = node.input(1).type,
          .values = node.input(1).data.data(),
          .zero_point = quantization ? quantization->weight_zero_point : 0,
          .bias = node.has_input(2) ? node.input(2).data.data() : nullptr};
}

Layer LinearLayer::layer(std::string kernel, double products) const {
  const std::int64_t weights = node.input(1).elements();
  // A matrix times one row waits for memory, about as long as four rows would compute.
  const double multiply_adds =
      static_cast<double>(output.images * std::max<std::int64_t>(pixels(), 4)) * static_cast<double>(weights);
  return {.kernel = std::move(kernel),
          .input = input,
          .output = output,
          .rows = window.y,
          .takes_strided_output = true,
          .least_rows = least_rows(),
          .cost = static_cast<std::int64_t>(std::min(multiply_adds / products, 0x1p62)),
          .weight_bytes = weights * output.element_bytes,
          // By this rule a depthwise layer is split as the layer that feeds it, so its input stays with its core.
          .prefers_channel_split = std::int64_t{output.channels} * (depth > 1 ? taps() : 1) > 4 * pixels()};
}

}  // namespace hone::cpu
