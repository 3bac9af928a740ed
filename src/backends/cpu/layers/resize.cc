#include "ops/layout/resize.h"

#include "backends/cpu/layers/layers.h"
#include "ops/layout/block_copy.h"

namespace hone::cpu {
namespace {

std::vector<BlendTap> taps_of(const NodeView& node, int axis) {
  const ResizeAxis side(node, axis);
  std::vector<BlendTap> taps;
  if (node.op() == Op::RESIZE_NEAREST_NEIGHBOR) {
    for (int index = 0; index < node.output().shape[axis]; ++index) taps.push_back({side.nearest(index)});
  } else if (node.output().type == DataType::kInt8) {
    for (const auto& blend : side.fixed_blends()) taps.push_back({blend.first, blend.second, 0, blend.second_weight});
  } else {
    for (const auto& blend : side.blends()) taps.push_back({blend.first, blend.second, blend.second_weight});
  }
  return taps;
}

template <std::size_t kPixelBytes>
void pick_pixels(const BlendCall& call, std::size_t pixel_bytes) {
  const std::size_t bytes = kPixelBytes != 0 ? kPixelBytes : pixel_bytes;
  const std::byte* row = call.upper;
  Target target = call.output;
  for (const BlendTap& tap : std::span(call.columns, call.output_width)) {
    copy_run(row + tap.first * bytes, target.data, bytes);
    target.data += target.stride;
  }
}

std::function<void(const BlendCall&)> row_kernel(const NodeView& node, const KernelTable& kernels) {
  if (node.op() == Op::RESIZE_NEAREST_NEIGHBOR) {
    const auto bytes = static_cast<std::size_t>(Frame::of_image(node.output()).pixel_bytes());
    const auto pick = bytes == 1 ? pick_pixels<1> : bytes == 4 ? pick_pixels<4> : pick_pixels<0>;
    return [pick, bytes](const BlendCall& call) { pick(call, bytes); };
  }
  const DataType type = node.output().type;
  if (type == DataType::kFloat32) return kernels.blend_floats;
  if (type == DataType::kInt8) return kernels.blend_int8;
  return type == DataType::kUInt8 ? kernels.blend_uint8 : nullptr;
}

}  // namespace

std::optional<Layer> resize_layer(const NodeView& node, const Toolkit& toolkit) {
  const auto kernel = row_kernel(node, toolkit.kernels);
  if (!kernel) return std::nullopt;
  const Frame input = Frame::of_image(node.input(0));
  const Frame output = Frame::of_image(node.output());
  return Layer{
      .kernel = "resize",
      .input = input,
      .output = output,
      .takes_strided_output = true,
      .cost = node.output().elements() / output.channels * divide_up(output.channels, toolkit.kernels.lanes) * 6,
      .scratch_bytes = 8 * (static_cast<std::size_t>(input.width) * input.channels + toolkit.kernels.lanes),
      .run = [kernel, input, output, rows = taps_of(node, 1), columns = taps_of(node, 2)](const Band& band) {
        for (int y = band.rows.begin; y < band.rows.end; ++y) {
          kernel({band.input.row(rows[y].first), band.input.row(rows[y].second), input.width, input.channels, rows[y],
                  columns.data(), output.width, band.target(output, y, 0), band.scratch});
          band.finish(output, {y, y + 1});
        }
      }};
}

}  // namespace hone::cpu
