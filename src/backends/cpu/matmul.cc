// BATCH_MATMUL on floats. Each right-hand matrix is packed into panels as it is needed, and the rows of the left
// one are the pixels.

#include <algorithm>

#include "backends/cpu/layers.h"
#include "backends/cpu/panels.h"
#include "ops/matrix_product.h"
#include "ops/strided_walk.h"

namespace hone::cpu {

std::optional<Layer> matmul_layer(const NodeView& node, const Toolkit& toolkit) {
  const Shape& left = node.input(0).shape;
  const Shape& right = node.input(1).shape;
  const Shape& result = node.output().shape;
  const int depth = left.back();
  const Frame output{static_cast<int>(element_count(result, 0, rank_of(result) - 2)), result.end()[-2], 1,
                     result.back(), 4};
  const Frame input{output.images, output.height, 1, depth, 4};
  const std::int64_t right_size = std::int64_t{depth} * output.channels;
  if (node.output().type != DataType::kFloat32 || node.input(1).type != DataType::kFloat32 ||
      node.option(opt::adjoint_left))
    return std::nullopt;
  // The left side must not be broadcast.
  if (element_count(left, 0, rank_of(left) - 2) != output.images) return std::nullopt;

  std::vector<std::int64_t> right_starts;
  const Shape batch(result.begin(), result.end() - 2);
  StridedWalk<1>(batch, {broadcast_strides({right.begin(), right.end() - 2}, rank_of(batch))})
      .for_each([&](const auto& at) { right_starts.push_back(at[0] * right_size); });
  const bool adjoint = node.option(opt::adjoint_right);
  const WeightMatrix matrix{output.channels, 1, 1, depth, adjoint ? depth : 1, adjoint ? 1 : output.channels};
  const Panels panels(matrix, Operand::kFloat, toolkit.kernels);
  ScratchLayout scratch;
  scratch.add(static_cast<std::int64_t>(panels.bytes));
  const std::size_t pixels_at = scratch.add(std::int64_t{output.height} * static_cast<int>(sizeof(void*)));

  const auto run = [=, gemm = toolkit.kernels.gemm_float.run](const Band& band) {
    WeightMatrix current = matrix;
    current.values = band.operands.in<float>(1) + right_starts[band.image];
    std::fill_n(band.scratch, panels.bytes, std::byte{0});
    panels.pack(current, band.scratch);
    auto* pixels = reinterpret_cast<const std::byte**>(band.scratch + pixels_at);
    for (int row = 0; row < band.rows.size(); ++row) pixels[row] = band.input.row(band.rows.begin + row);
    const std::ptrdiff_t offset = 0;
    for (const Panel& panel : panels.list) {
      GemmCall call = panels.call(band.scratch, panel, panel);
      call.pixels = pixels;
      call.pixel_count = band.rows.size();
      call.run_offsets = &offset;
      call.output = band.target(output, band.rows.begin, panel.channels.begin);
      gemm(call);
    }
    band.finish(output, band.rows);
  };
  return Layer{.kernel = "gemm",
               .input = input,
               .output = output,
               .cost = node.output().elements() * depth / toolkit.kernels.lanes,
               .scratch_bytes = scratch.size(),
               .run = run};
}

}  // namespace hone::cpu
