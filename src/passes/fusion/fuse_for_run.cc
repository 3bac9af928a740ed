#include "passes/fusion/fuse_for_run.h"

#include "ops/families/run_only.h"
#include "ops/reference/elementwise.h"
#include "passes/fusion/formulas.h"
#include "passes/fusion/fusions.h"
#include "passes/lowering.h"

namespace hone {
namespace {

std::optional<Node> as_one_node(const Graph& graph, const Formula& formula) {
  if (formula.activation != Activation::kNone) return std::nullopt;
  if (formula.kind == Formula::Kind::kNorm && formula.scales_lines()) {
    const auto width = static_cast<int>(formula.line.size.known);
    const auto along_line = [&](const std::vector<float>& values) {
      return values.size() == 1 ? std::vector(width, values[0]) : values;
    };
    return fused_node(
        LayerNorm{width, formula.centres, formula.epsilon, along_line(formula.scales), along_line(formula.shifts)});
  }
  const bool is_approximate = formula.kind == Formula::Kind::kTanhGelu;
  // GELU is elementwise, so it cannot reshape as well.
  if ((formula.kind != Formula::Kind::kGelu && !is_approximate) || formula.scales[0] != 1 ||
      NodeView(graph, formula.last).output().shape != graph.tensors[formula.source].shape)
    return std::nullopt;
  return Node{.op = Op::GELU, .options = Options().set(opt::approximate, is_approximate)};
}

}  // namespace

void Sweep::replace(NodeId id, Node node, std::vector<TensorId> inputs) const {
  Node& old = graph.nodes[id];
  if (const auto* origin = old.annotations.find<Origin>()) node.annotations.set(*origin);
  node.inputs = std::move(inputs);
  node.outputs = old.outputs;
  old = std::move(node);
}

void fuse_norms_and_gelu(const Sweep& sweep) {
  for (const Formula& formula : find_formulas(sweep.graph, sweep.order, sweep.uses, FoldFor::kRun)) {
    if (std::optional<Node> node = as_one_node(sweep.graph, formula))
      sweep.replace(formula.last, std::move(*node), {formula.source});
  }
}

void fuse_for_run(Graph& graph) {
  lower_for_run(graph);
  for (const auto fuse : {fuse_norms_and_gelu, fuse_attention, merge_views, plain_arithmetic}) fuse(Sweep(graph));
}

}  // namespace hone
