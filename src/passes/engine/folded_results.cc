#include "passes/engine/folded_results.h"

#include "ops/layout/block_copy.h"
#include "ops/schema/registry.h"

namespace hone {

std::vector<Bytes> folded_results(const NodeView& node) {
  if (node.op() != Op::TRANSPOSE) return evaluate(node);
  const Tensor& matrix = node.input(0);
  if (matrix.type != DataType::kFloat32 || matrix.data.mapping() == nullptr || matrix.sparsity ||
      matrix.data.size() < Bytes::kLeastWaiting || matrix.shape.size() != 2 || node.constant_ints(1)[0] != 1)
    return evaluate(node);
  const std::int64_t rows = matrix.shape[0];
  const std::int64_t columns = matrix.shape[1];
  const auto [stored, stored_rows] = matrix.data.as_stored();
  if (stored_rows > 0)
    return std::cmp_equal(stored_rows, columns) ? std::vector{stored.aligned(sizeof(float))} : evaluate(node);
  return {Bytes::transposed(stored, rows, [=, source = stored] {
    const std::shared_ptr<float[]> values(new float[source.size() / 4]);
    auto* bytes = reinterpret_cast<std::byte*>(values.get());
    copy_matrix({columns, 4, 4 * rows}, {rows, 4 * columns, 4}, 4, source.data(), bytes);
    source.release_pages();
    return Bytes(values, {bytes, source.size()});
  })};
}

}  // namespace hone
