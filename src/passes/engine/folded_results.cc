#include "passes/engine/folded_results.h"

#include <algorithm>
#include <numeric>

#include "ops/layout/block_copy.h"
#include "ops/schema/registry.h"

namespace hone {
namespace {

/// Of a TRANSPOSE that moves one axis to the end, as from a matrix or from filters with their channels first.
std::optional<Bytes::Order> order_of(const NodeView& transpose) {
  const Shape& shape = transpose.input(0).shape;
  const std::vector<std::int64_t> axes = transpose.constant_ints(1);
  if (axes.empty() || axes.back() < 0 || axes.back() + 1 >= rank_of(shape)) return std::nullopt;
  std::vector<std::int64_t> moved(axes.size());
  std::iota(moved.begin(), moved.end(), 0);
  std::rotate(moved.begin() + axes.back(), moved.begin() + axes.back() + 1, moved.end());
  if (axes != moved) return std::nullopt;
  const auto axis = static_cast<int>(axes.back());
  return Bytes::Order{static_cast<std::size_t>(shape[axis]),
                      static_cast<std::size_t>(element_count(shape, axis + 1, rank_of(shape)))};
}

Bytes transposes(const Bytes& stored, Bytes::Order order) {
  const std::shared_ptr<float[]> values(new float[stored.size() / 4]);
  auto* bytes = reinterpret_cast<std::byte*>(values.get());
  const auto rows = static_cast<std::int64_t>(order.rows);
  const auto columns = static_cast<std::int64_t>(order.columns);
  for (std::size_t at = 0; at < stored.size(); at += 4 * order.rows * order.columns)
    copy_matrix({columns, 4, 4 * rows}, {rows, 4 * columns, 4}, 4, stored.data() + at, bytes + at);
  stored.release_pages();
  return {values, {bytes, stored.size()}};
}

}  // namespace

std::vector<Bytes> folded_results(const NodeView& node) {
  if (node.op() != Op::TRANSPOSE) return evaluate(node);
  const Tensor& floats = node.input(0);
  const bool may_wait = floats.type == DataType::kFloat32 && floats.data.mapping() != nullptr && !floats.sparsity &&
                        floats.data.size() >= Bytes::kLeastWaiting;
  const std::optional<Bytes::Order> order = may_wait ? order_of(node) : std::nullopt;
  if (!order) return evaluate(node);
  if (order->rows == 1 || order->columns == 1) return {floats.data};
  const auto [stored, before] = floats.data.as_stored();
  if (before == Bytes::Order{order->columns, order->rows}) return {stored.aligned(sizeof(float))};
  if (before != Bytes::Order{}) return evaluate(node);
  return {Bytes::later(stored, *order, [source = stored, order] { return transposes(source, *order); })};
}

}  // namespace hone
