#include "runtime/backend_list.h"

#include <algorithm>

#include "base/text.h"
#include "ops/schema/registry.h"

namespace hone {
namespace {

bool names(const std::string& nodes, const NodeView& node, const Origin& origin) {
  if (origin.graph == 0 && nodes.starts_with('#') && nodes == fmt::format("#{}", origin.node)) return true;
  const auto is_named = [&](TensorId id) { return node.graph().tensors[id].name == nodes; };
  return std::ranges::any_of(node.node().outputs, is_named) || nodes == op_name(node.node());
}

}  // namespace

bool BackendList::has_device() const {
  return std::ranges::any_of(entries, [](const Entry& entry) { return entry.backend->handover().has_value(); });
}

const Backend* BackendList::sole_backend() const {
  return entries.size() == 1 && exclusions.empty() && entries[0].backend->takes_any_sizes() ? entries[0].backend
                                                                                            : nullptr;
}

bool names_node(const std::string& nodes, const NodeView& node) {
  return names(nodes, node, *node.node().annotations.find<Origin>());
}

void check_node_name(const Module& module, const std::string& nodes) {
  require(!nodes.empty(), "no node is named");
  for (int index = 0; index < std::ssize(module.graphs); ++index) {
    const Graph& graph = module.graphs[index];
    for (NodeId id = 0; id < graph.node_count(); ++id) {
      if (!graph.nodes[id].outputs.empty() && names(nodes, {graph, id}, {index, id})) return;
    }
  }
  for (const Operator* declared : all_operators()) {
    const std::string name =
        declared->code == Op::CUSTOM ? std::string(declared->custom_name) : op_name(declared->code);
    if (name == nodes) return;
    require(to_lower(name) != to_lower(nodes), "no node's output is called {}; the operator is spelled '{}'",
            quote(nodes), name);
  }
  fail("{} is no operator, and no output or #number of a node", quote(nodes));
}

std::string format_refusals(std::span<const NodePlacement::Refusal> refusals) {
  std::vector<std::string> parts;
  for (const auto& [backend, reason] : refusals) parts.push_back(fmt::format("{}: {}", backend, reason));
  return join(parts, "; ");
}

NodePlacement placement_of(const NodeView& node, Origin origin) {
  return {.graph = origin.graph,
          .node = origin.node,
          .op = op_name(node.node()),
          .name = node.output_count() > 0 ? node.output().name : ""};
}

void append_placement(std::vector<NodePlacement>& nodes, std::vector<NodePlacement> more) {
  const int first = nodes.empty() ? 0 : nodes.back().partition + 1;
  for (NodePlacement& node : more) nodes.emplace_back(std::move(node)).partition += first;
}

}  // namespace hone
