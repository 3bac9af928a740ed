// FULLY_CONNECTED and BATCH_MATMUL with integer weights and float activations. Each row has a scale of its own.

#include <algorithm>

#include "backends/cpu/layers/cache_lines.h"
#include "backends/cpu/layers/layers.h"
#include "backends/cpu/packing/dynamic_range_weights.h"
#include "ops/reference/matrix_product.h"

namespace hone::cpu {

std::optional<Layer> dynamic_range_layer(const NodeView& node, const Toolkit& toolkit) {
  const Tensor& stored = node.input(1);
  const int rank = rank_of(stored.shape);
  if ((stored.type != DataType::kInt8 && stored.type != DataType::kInt4) ||
      element_count(stored.shape, 0, rank - 2) != 1)
    return std::nullopt;
  const bool is_matmul = node.op() == Op::BATCH_MATMUL;
  if (stored.blocks || (is_matmul && node.option(opt::adjoint_left))) return std::nullopt;
  const bool has_rows = !is_matmul || node.option(opt::adjoint_right);
  const int channels = stored.shape[rank - (has_rows ? 2 : 1)];
  const int depth = stored.shape[rank - (has_rows ? 1 : 2)];
  const int axis = rank - (has_rows ? 2 : 1);
  if (depth > DynamicRangeWeights::kMaxDepth) return std::nullopt;

  const WeightMatrix matrix{
      channels, 1, 1, depth, has_rows ? depth : 1, has_rows ? 1 : channels, DataType::kInt8, stored.data.data()};
  const Frame output{1, static_cast<int>(node.output().elements() / channels), 1, channels, 4};
  const DynamicRangeWeights* weights = &DynamicRangeWeights::of(node, axis, matrix, output.height, toolkit);

  const std::int64_t row_bytes = odd_lines(std::ptrdiff_t{depth} * weights->step_bytes());
  ScratchLayout scratch;
  scratch.add(static_cast<std::int64_t>(weights->scratch_bytes()));
  const std::size_t steps_at = scratch.add(std::min(QuantizedRows::kMost, output.height) * row_bytes + kRunSlackBytes);
  const auto run = [=, &kernels = toolkit.kernels, asymmetric = node.option(opt::asymmetric_inputs)](const Band& band) {
    const std::ptrdiff_t offset = 0;
    QuantizedRows rows{&offset};
    const int chunks = divide_up(band.rows.size(), QuantizedRows::kMost);
    for (int chunk = 0; chunk < chunks; ++chunk) {
      const Interval part = share(band.rows, chunk, chunks);
      rows.count = part.size();
      const auto values_of = [&](int row) {
        return std::span(reinterpret_cast<const float*>(band.input.row(part.begin + row)), depth);
      };
      // A row's steps are found one row early, so that it does not wait for their divisions.
      RowQuantization next = row_quantization(values_of(0), asymmetric, kernels);
      for (int row = 0; row < rows.count; ++row) {
        const RowQuantization steps = next;
        if (row + 1 < rows.count) next = row_quantization(values_of(row + 1), asymmetric, kernels);
        std::byte* target = band.scratch + steps_at + row * row_bytes;
        quantize_row(values_of(row), steps, weights->form(), target, kernels);
        rows.starts[row] = target;
        rows.sizes[row] = steps.size;
        rows.zeros[row] = static_cast<float>(weights->stored_zero(steps));
      }
      weights->multiply(rows, band.channels, band.target(output, part.begin, 0), band.scratch);
      band.finish(output, part);
    }
  };
  return Layer{.kernel = "dynamic-range",
               .input = {1, output.height, 1, depth, 4},
               .output = output,
               .cost = weights->cost(output.height),
               .channel_step = weights->channel_step(),
               .prefers_channel_split = output.height < QuantizedRows::kMost,
               .scratch_bytes = scratch.size(),
               .run = run};
}

}  // namespace hone::cpu
