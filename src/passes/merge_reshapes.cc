// reshape(reshape(x)) -> reshape(x). SQUEEZE and EXPAND_DIMS count as reshapes.

#include "ops/registry.h"
#include "passes/rules.h"

namespace hone {

bool merge_reshapes(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  if (!find_operator(node.node())->is_reshape || !scope.covers(node.op())) return false;
  const std::optional<NodeView> first = rewriter.producer(node.input_id(0));
  if (!first || !find_operator(first->node())->is_reshape || !keeps_encoding(*first)) return false;
  if (node.op() != Op::RESHAPE) {
    // Its axes are those of the shape that goes away, so it must state its result instead.
    const Tensor& output = node.output();
    if (!output.has_fixed_shape() || output.shape.empty()) return false;
    const TensorId sizes =
        rewriter.add_constant(make_constant(output.name + "/shape", {rank_of(output.shape)}, output.shape));
    rewriter.edit(node).op = Op::RESHAPE;
    rewriter.edit(node).options = {};
    rewriter.set_input(node, 1, sizes);
  }
  rewriter.set_input(node, 0, first->input_id(0));
  return true;
}

}  // namespace hone
