// Layers for elementwise nodes that follow no other.

#include <algorithm>

#include "backends/cpu/layers/layers.h"
#include "ops/layout/strided_walk.h"

namespace hone::cpu {
namespace {

/// Elementwise nodes by themselves are done in pieces of this size, so that each step finds the last one's in the
/// cache.
constexpr std::int64_t kElementwiseChunkBytes = 16 << 10;
constexpr int kLeastImageRows = 8;

}  // namespace

Layer identity_layer(const Tensor& tensor, const KernelTable& kernels) {
  const int rank = rank_of(tensor.shape);
  const int images = rank > 2 ? tensor.shape[0] : 1;
  const int channels = rank > 0 ? tensor.shape.back() : 1;
  // An image keeps its rows, so that it can be part of a chain, unless they are too few to share out.
  const int width = rank == 4 && tensor.shape[1] >= kLeastImageRows ? tensor.shape[2] : 1;
  const Frame frame{images, static_cast<int>(tensor.elements() / images / channels / width), width, channels,
                    static_cast<int>(element_size(tensor.type))};
  const auto chunk = static_cast<int>(divide_up<std::int64_t>(kElementwiseChunkBytes, frame.row_bytes()));
  return {.kernel = "elementwise",
          .input = frame,
          .output = frame,
          .rows = WindowAxis{frame.height, frame.height},
          .cost = tensor.elements() * 4 / kernels.lanes,
          .run = [frame, chunk](const Band& band) {
            for (int y = band.rows.begin; y < band.rows.end;) {
              const int count = std::min({chunk, band.rows.end - y, band.input.ring - y % band.input.ring});
              band.apply_epilogue(frame, {y, y + count}, {band.input.row(y), band.input.pixel_stride});
              y += count;
            }
          }};
}

std::optional<Layer> broadcast_layer(const NodeView& node, TensorId source, const MapKernel& kernel,
                                     const MapKernel& swapped, const KernelTable& kernels) {
  const Shape& shape = node.output().shape;
  const int first = node.input_id(0) == source ? 0 : 1;
  std::array strides = {broadcast_strides(node.input(first).shape, rank_of(shape)),
                        broadcast_strides(node.input(1 - first).shape, rank_of(shape))};
  int inner = rank_of(shape) - 1;
  while (inner > 0 && shape[inner] == 1) --inner;
  // The kernel's left operand must vary along the line.
  const int left = strides[0][inner] != 0 ? 0 : 1;
  if (left == 1 && !swapped) return std::nullopt;
  const int bytes = static_cast<int>(element_size(node.output().type));
  const Frame output{1, static_cast<int>(node.output().elements() / shape[inner]), 1, shape[inner], bytes};
  const auto chunk = static_cast<int>(divide_up<std::int64_t>(kElementwiseChunkBytes, output.row_bytes()));
  return Layer{.kernel = "elementwise",
               .input = {1, 1, 1, static_cast<int>(node.input(first).elements()), bytes},
               .output = output,
               .cost = node.output().elements() * 4 / kernels.lanes,
               .run = [=, map = left == 0 ? kernel : swapped, is_scalar = strides[1 - left][inner] == 0,
                       lines = StridedWalk<2>({shape.begin(), shape.begin() + inner}, strides)](const Band& band) {
                 const auto operand = [&](int which, std::int64_t offset) {
                   return Source{band.operands.in<std::byte>(which) + offset * bytes,
                                 static_cast<std::ptrdiff_t>(lines.row().steps[which] * bytes)};
                 };
                 for (int y = band.rows.begin, finished = y; y < band.rows.end;) {
                   const int count =
                       std::min({chunk, band.rows.end - y, static_cast<int>(lines.row().size - y % lines.row().size)});
                   const auto offsets = lines.offsets_of(y);
                   map({operand(left, offsets[left]),
                        operand(1 - left, offsets[1 - left]),
                        is_scalar,
                        band.target(output, y, 0),
                        {count, output.channels}});
                   y += count;
                   if (y - finished >= chunk || y == band.rows.end)
                     band.finish(output, {std::exchange(finished, y), y});
                 }
               }};
}

}  // namespace hone::cpu
