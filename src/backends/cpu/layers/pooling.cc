#include <algorithm>

#include "backends/cpu/layers/layers.h"
#include "backends/cpu/packing/int8_coding.h"
#include "ops/schema/option_keys.h"

namespace hone::cpu {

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
               .input = Frame::of_image(node.input(0)),
               .output = output,
               .rows = window.y,
               .takes_strided_output = true,
               .cost = result.elements() * cells / kernels.lanes,
               .channel_step = static_cast<int>(kBufferAlignment),
               .scratch_bytes = most_rows * sizeof(void*),
               .run = run};
}

}  // namespace hone::cpu
