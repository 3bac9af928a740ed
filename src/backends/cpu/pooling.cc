// Pools, and MEAN over neighbouring axes, as a global pool is often written.

#include <algorithm>

#include "backends/cpu/byte_coding.h"
#include "backends/cpu/layers.h"
#include "ops/option_keys.h"
#include "ops/reduction.h"

namespace hone::cpu {
namespace {

/// With fewer channels the vectors would be mostly empty, and the reference kernel is as fast.
constexpr int kLeastMeanChannels = 4;
/// A 32-bit sum holds this many bytes.
constexpr int kMaxSummedBytes = 1 << 23;

/// The input of a MEAN as images of one column, whose rows are averaged; nothing if it has no such view.
std::optional<Frame> mean_input(const NodeView& node) {
  const Shape& shape = node.input(0).shape;
  const std::vector<bool> reduced = reduced_axes(node.constant_ints(1), rank_of(shape));
  const auto first = std::find(reduced.begin(), reduced.end(), true);
  const auto last = std::find(first, reduced.end(), false);
  if (std::find(last, reduced.end(), true) != reduced.end()) return std::nullopt;
  const auto count = [&](auto from, auto to) {
    return static_cast<int>(
        element_count(shape, static_cast<int>(from - reduced.begin()), static_cast<int>(to - reduced.begin())));
  };
  return Frame{count(reduced.begin(), first), 1, count(first, last), count(last, reduced.end()),
               static_cast<int>(element_size(node.output().type))};
}

}  // namespace

std::optional<Layer> pool_layer(const NodeView& node, const Toolkit& toolkit) {
  const KernelTable& kernels = toolkit.kernels;
  const Window window = Window::of(node);
  const Tensor& result = node.output();
  const bool averages = node.op() == Op::AVERAGE_POOL_2D;
  const int most_rows = std::min(window.y.taps, window.y.input);
  const std::int64_t cells = std::int64_t{most_rows} * std::min(window.x.taps, window.x.input);

  PoolCall constants{.window = row_window(window.x)};
  auto kernel = averages ? kernels.average_pool_float : kernels.max_pool_float;
  if (is_8_bit(result.type)) {
    if (averages && cells > kMaxAveragedCells) return std::nullopt;
    kernel = averages ? kernels.average_pool_bytes : kernels.max_pool_bytes;
    constants.bytes = byte_output(result.type, 0, quantized_bounds(node.option(opt::activation), result));
  } else {
    const Bounds<float> bounds = float_bounds(node.option(opt::activation));
    constants.clamp = {bounds.low, bounds.high};
  }

  const Frame output = Frame::of_image(result);
  const auto run = [kernel, constants, window, output](const Band& band) {
    auto* rows = reinterpret_cast<const std::byte**>(band.scratch);
    PoolCall call = constants;
    call.rows = rows;
    call.pixel_stride = band.input.pixel_stride;
    call.channels = band.channels.size();
    for (int y = band.rows.begin; y < band.rows.end; ++y) {
      const Interval taps = window.y.valid_taps(y);
      for (int tap = taps.begin; tap < taps.end; ++tap) {
        rows[tap - taps.begin] =
            band.input.row(window.y.source(y, tap)) + std::ptrdiff_t{band.channels.begin} * output.element_bytes;
      }
      call.row_count = taps.size();
      call.output = band.target(output, y, band.channels.begin);
      kernel(call);
      band.finish(output, {y, y + 1});
    }
  };
  return Layer{.kernel = "pool",
               .input = Frame::of_image(node.input(0)),
               .output = output,
               .cost = result.elements() * cells / kernels.lanes,
               .channel_step = static_cast<int>(kBufferAlignment),
               .scratch_bytes = most_rows * sizeof(void*),
               .run = run};
}

std::optional<Layer> mean_layer(const NodeView& node, const Toolkit& toolkit) {
  const std::optional<Frame> input = node.input(1).is_constant() ? mean_input(node) : std::nullopt;
  if (!input || input->channels < kLeastMeanChannels || input->width > kMaxSummedBytes) return std::nullopt;
  const KernelTable& kernels = toolkit.kernels;
  const Frame output{input->images, 1, 1, input->channels, input->element_bytes};
  const int count = input->width;
  const std::int8_t flip = flip_of(node.output().type);
  const auto quantized = is_8_bit(node.output().type) ? std::optional(QuantizedMean(node, count)) : std::nullopt;

  const auto run = [&kernels, output, count, flip, quantized](const Band& band) {
    const int channels = band.channels.size();
    const Source source{band.input.row(0) + std::ptrdiff_t{band.channels.begin} * output.element_bytes,
                        band.input.pixel_stride};
    std::byte* target = band.target(output, 0, band.channels.begin).data;
    std::fill_n(band.scratch, round_up(channels, kernels.lanes) * std::size_t{4}, std::byte{0});
    if (quantized) {
      auto* sums = reinterpret_cast<std::int32_t*>(band.scratch);
      kernels.sum_byte_lines(source, {count, channels}, flip, sums);
      std::transform(sums, sums + channels, target, [&](std::int32_t sum) {
        return static_cast<std::byte>((*quantized)(sum - std::int64_t{flip} * count));
      });
    } else {
      auto* sums = reinterpret_cast<float*>(band.scratch);
      kernels.sum_float_lines(source, {count, channels}, sums);
      std::transform(sums, sums + channels, reinterpret_cast<float*>(target),
                     [&](float sum) { return sum / static_cast<float>(count); });
    }
    band.finish(output, {0, 1});
  };
  return Layer{.kernel = "mean",
               .input = *input,
               .output = output,
               .cost = node.input(0).elements() * 2 / kernels.lanes,
               .channel_step = static_cast<int>(kBufferAlignment),
               .scratch_bytes = round_up(output.channels, kernels.lanes) * std::size_t{4},
               .run = run};
}

}  // namespace hone::cpu
