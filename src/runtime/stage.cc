#include "runtime/stage.h"

#include "ops/schema/registry.h"

namespace hone {

StepInfo StepInfo::of(const Graph& graph, std::span<const NodeId> nodes, std::string kernel) {
  StepInfo info{.kernel = std::move(kernel)};
  for (const NodeId id : nodes) {
    info.operators += (info.operators.empty() ? "" : "+") + op_name(graph.nodes[id]);
    const bool is_sized = graph.nodes[id].outputs.empty() || !NodeView(graph, id).output().size_depends_on_data;
    if (is_sized) info.multiply_adds += hone::multiply_adds({graph, id});
  }
  if (const NodeView last(graph, nodes.back()); last.output_count() > 0) {
    info.output_name = last.output().name;
    info.output_shape = last.output().shape;
    info.type = last.output().type;
  }
  return info;
}

void append_placement(std::vector<NodePlacement>& nodes, std::vector<NodePlacement> more) {
  const int first = nodes.empty() ? 0 : nodes.back().partition + 1;
  for (NodePlacement& node : more) nodes.emplace_back(std::move(node)).partition += first;
}

}  // namespace hone
