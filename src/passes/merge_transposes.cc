// transpose(transpose(x, p), q) -> transpose(x, p[q]), and x itself where the two cancel.

#include "passes/rules.h"

namespace hone {

bool merge_transposes(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  if (node.op() != Op::TRANSPOSE || !scope.covers(node.op()) || !node.input(1).is_constant()) return false;
  const std::optional<NodeView> first = rewriter.producer(node.input_id(0));
  if (!first || first->op() != Op::TRANSPOSE || !first->input(1).is_constant() || !keeps_encoding(*first)) return false;

  const std::vector<std::int64_t> inner = first->constant_ints(1);
  const int rank = static_cast<int>(inner.size());
  std::vector<std::int32_t> merged;
  for (const std::int64_t axis : node.constant_ints(1)) {
    merged.push_back(resolve_axis(inner[resolve_axis(axis, rank)], rank));
  }
  rewriter.set_input(node, 1, rewriter.add_constant(make_constant(node.output().name + "/axes", {rank}, merged)));
  rewriter.set_input(node, 0, first->input_id(0));
  remove_identity(rewriter, node, scope);
  return true;
}

}  // namespace hone
