// relu(f(x)) -> f(x) with a fused activation. On integers that keeps every bit only if the ReLU does not rescale.

#include "ops/activation.h"
#include "ops/option_keys.h"
#include "ops/registry.h"
#include "passes/rules.h"

namespace hone {
namespace {

bool can_clamp(const NodeView& node) {
  // CONCATENATION has the option, but no runtime applies it.
  return node.op() != Op::CONCATENATION && find_operator(node.node())->has_option(opt::activation.name) &&
         is_clamp(node.option(opt::activation));
}

bool lies_within(Activation inner, Activation outer) {
  return float_bounds(inner).low >= float_bounds(outer).low && float_bounds(inner).high <= float_bounds(outer).high;
}

}  // namespace

bool fuse_activation(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  const Activation second = activation_of(node.op());
  if (second == Activation::kNone || !keeps_encoding(node) || rewriter.is_shared(node.input_id(0))) return false;
  const std::optional<NodeView> source = rewriter.producer(node.input_id(0));
  if (!source || !scope.covers(source->op()) || !can_clamp(*source)) return false;
  const Activation first = source->option(opt::activation);
  if (!lies_within(first, second) && !lies_within(second, first)) return false;
  rewriter.edit(*source).options.set(opt::activation, lies_within(first, second) ? first : second);
  rewriter.absorb(*source, node);
  return true;
}

}  // namespace hone
