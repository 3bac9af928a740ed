// layer(x, w, b) + c -> layer(x, w, b + c), and likewise for a subtraction either way round.

#include "passes/layer_tail.h"
#include "passes/rules.h"

namespace hone {

bool fold_shift(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  if (node.op() != Op::ADD && node.op() != Op::SUB) return false;
  const std::optional<LayerTail> tail = LayerTail::match(rewriter, node, scope);
  if (!tail) return false;
  std::vector<float> factors;
  std::vector<float> offsets = tail->constant;
  if (node.op() == Op::SUB && tail->constant_is_first) {
    factors.assign(offsets.size(), -1);
  } else if (node.op() == Op::SUB) {
    for (float& offset : offsets) offset = -offset;
  }
  return tail->fold(rewriter, factors, offsets, scope);
}

}  // namespace hone
