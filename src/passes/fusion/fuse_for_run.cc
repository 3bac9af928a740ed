#include "passes/fusion/fuse_for_run.h"

#include "passes/fusion/fusions.h"

namespace hone {

void Sweep::replace(NodeId id, Node node, std::vector<TensorId> inputs) const {
  Node& old = graph.nodes[id];
  if (const auto* origin = old.annotations.find<Origin>()) node.annotations.set(*origin);
  node.inputs = std::move(inputs);
  node.outputs = old.outputs;
  old = std::move(node);
}

void fuse_for_run(Graph& graph) {
  for (const auto fuse : {fuse_formulas, fuse_attention, merge_views, plain_arithmetic}) fuse(Sweep(graph));
}

}  // namespace hone
