#include <algorithm>
#include <limits>

#include "backends/cpu/layers/layers.h"
#include "backends/cpu/packing/int8_coding.h"
#include "ops/schema/option_keys.h"

namespace hone::cpu {
namespace {

/// Whether no value of its input lies below its filler, by their type or by the activation that made them.
bool pads_with_least(const NodeView& pad, const Uses& uses) {
  const NodeId producer = uses.producer(pad.input_id(0));
  Activation activation =
      producer == kNoNode ? Activation::kNone : NodeView(pad.graph(), producer).option(opt::activation);
  if (!is_clamp(activation)) activation = Activation::kNone;
  const Tensor& image = pad.input(0);
  if (image.type == DataType::kFloat32) {
    const float filler = pad.has_input(2) ? pad.input(2).data.as<float>()[0] : 0;
    return filler <= std::max(float_bounds(activation).low, std::numeric_limits<float>::lowest());
  }
  const std::int64_t filler = !pad.has_input(2)               ? pad.output().zero_point()
                              : image.type == DataType::kInt8 ? pad.input(2).data.as<std::int8_t>()[0]
                                                              : pad.input(2).data.as<std::uint8_t>()[0];
  return filler <= quantized_bounds(activation, image).low;
}

}  // namespace

bool pool_can_skip(const NodeView& pad, const NodeView& pool, const Uses& uses) {
  if (pool.op() != Op::MAX_POOL_2D || (pad.op() != Op::PAD && pad.op() != Op::PADV2) ||
      uses.sole_consumer(pad.output_id()) != pool.id() || !pad.input(1).is_constant() ||
      (pad.has_input(2) && !pad.input(2).is_constant()))
    return false;
  const Shape& image = pad.input(0).shape;
  if (pad.input(0).elements() == 0 || image[0] != pad.output().shape[0] || image[3] != pad.output().shape[3])
    return false;
  Window window = Window::of(pool);
  window.absorb(pad);
  const auto always_meets_image = [](const WindowAxis& axis) {
    return std::max(axis.padding, axis.padding_after()) < axis.taps;
  };
  return always_meets_image(window.y) && always_meets_image(window.x) && pads_with_least(pad, uses);
}

std::optional<Layer> pool_layer(const NodeView& node, const Window& window, const Toolkit& toolkit) {
  const KernelTable& kernels = toolkit.kernels;
  const Tensor& result = node.output();
  const bool averages = node.op() == Op::AVERAGE_POOL_2D;
  const int most_rows = std::min(window.y.taps, window.y.input);
  const std::int64_t cells = std::int64_t{most_rows} * std::min(window.x.taps, window.x.input);

  PoolCall constants{.window = row_window(window.x)};
  auto kernel = averages ? kernels.average_pool_float : kernels.max_pool_float;
  if (is_8_bit(result.type)) {
    if (averages && cells > kMaxAveragedCells) return std::nullopt;
    kernel = averages ? kernels.average_pool_int8 : kernels.max_pool_int8;
    constants.bytes = int8_output(result.type, 0, quantized_bounds(node.option(opt::activation), result));
  } else {
    constants.clamp = float_clamp(node.option(opt::activation));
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
               .input = {output.images, window.y.input, window.x.input, output.channels, output.element_bytes},
               .output = output,
               .rows = window.y,
               .takes_strided_output = true,
               .cost = result.elements() * cells / kernels.lanes,
               .channel_step = static_cast<int>(kBufferAlignment),
               .scratch_bytes = most_rows * sizeof(void*),
               .run = run};
}

}  // namespace hone::cpu
