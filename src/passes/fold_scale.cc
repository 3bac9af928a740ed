// layer(x, w, b) * c -> layer(x, w * c, b * c). With fold_shift, this folds a batch norm.

#include "passes/layer_tail.h"
#include "passes/rules.h"

namespace hone {

bool fold_scale(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  if (node.op() != Op::MUL) return false;
  const std::optional<LayerTail> tail = LayerTail::match(rewriter, node, scope);
  return tail && tail->fold(rewriter, tail->constant, {}, scope);
}

}  // namespace hone
