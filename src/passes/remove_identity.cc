// f(x) -> x, for a reshape, transpose, pad, slice, concatenation or requantisation that changes nothing.

#include <algorithm>

#include "ops/registry.h"
#include "passes/rules.h"

namespace hone {
namespace {

bool is_constant_and_all(const NodeView& node, int input, std::int64_t value) {
  if (!node.input(input).is_constant()) return false;
  const std::vector<std::int64_t> values = node.constant_ints(input);
  return std::all_of(values.begin(), values.end(), [&](std::int64_t entry) { return entry == value; });
}

bool keeps_axes_in_order(const NodeView& transpose) {
  if (!transpose.input(1).is_constant()) return false;
  const std::vector<std::int64_t> axes = transpose.constant_ints(1);
  const int rank = static_cast<int>(axes.size());
  for (int axis = 0; axis < rank; ++axis) {
    if (resolve_axis(axes[axis], rank) != axis) return false;
  }
  return true;
}

bool is_identity(const NodeView& node) {
  if (!keeps_encoding(node)) return false;
  const Tensor& input = node.input(0);
  const bool keeps_shape =
      input.has_fixed_shape() && node.output().has_fixed_shape() && input.shape == node.output().shape;
  switch (node.op()) {
    case Op::TRANSPOSE:
      return keeps_axes_in_order(node);
    case Op::PAD:
    case Op::PADV2:
      return is_constant_and_all(node, 1, 0);
    case Op::STRIDED_SLICE:
      return keeps_shape && is_constant_and_all(node, 3, 1);
    case Op::CONCATENATION:
      return node.input_count() == 1;
    case Op::QUANTIZE:
      return true;
    default:
      return keeps_shape && find_operator(node.node())->is_reshape;
  }
}

}  // namespace

bool remove_identity(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  return scope.covers(node.op()) && node.has_input(0) && is_identity(node) && rewriter.bypass(node);
}

}  // namespace hone
