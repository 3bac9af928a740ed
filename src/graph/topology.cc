#include "graph/topology.h"

#include <algorithm>

#include "base/check.h"

namespace hone {
namespace {

std::vector<NodeId> sort_all_nodes(const Graph& graph, const std::vector<NodeId>& producers) {
  enum class Mark : char { kNew, kOpen, kDone };
  struct Visit {
    NodeId node;
    std::size_t next_input;
  };
  std::vector<Mark> marks(graph.nodes.size(), Mark::kNew);
  std::vector<Visit> stack;
  std::vector<NodeId> order;
  const auto open = [&](NodeId node) {
    if (node == kNoNode || marks[node] == Mark::kDone) return;
    if (marks[node] == Mark::kOpen) fail("{} is in a cycle: it needs its own output", describe_node(graph, node));
    marks[node] = Mark::kOpen;
    stack.push_back({node, 0});
  };

  for (NodeId root = 0; root < graph.node_count(); ++root) {
    open(root);
    while (!stack.empty()) {
      Visit& visit = stack.back();
      const std::vector<TensorId>& inputs = graph.nodes[visit.node].inputs;
      if (visit.next_input < inputs.size()) {
        const TensorId input = inputs[visit.next_input++];
        if (input != kNoTensor) open(producers[input]);
      } else {
        marks[visit.node] = Mark::kDone;
        order.push_back(visit.node);
        stack.pop_back();
      }
    }
  }
  return order;
}

}  // namespace

std::vector<NodeId> find_producers(const Graph& graph) {
  std::vector<NodeId> producers(graph.tensors.size(), kNoNode);
  for (NodeId node = 0; node < graph.node_count(); ++node) {
    for (const TensorId output : graph.nodes[node].outputs) {
      if (producers[output] != kNoNode) {
        fail("{} is written by both {} and {}", describe_tensor(graph, output), describe_node(graph, producers[output]),
             describe_node(graph, node));
      }
      producers[output] = node;
    }
  }
  return producers;
}

std::vector<NodeId> execution_order(const Graph& graph, const std::vector<TensorId>& more_outputs) {
  const std::vector<NodeId> producers = find_producers(graph);
  std::vector<NodeId> order = sort_all_nodes(graph, producers);

  std::vector<bool> needed(graph.nodes.size());
  const auto need = [&](const std::vector<TensorId>& tensors) {
    for (const TensorId tensor : tensors) {
      if (tensor != kNoTensor && producers[tensor] != kNoNode) needed[producers[tensor]] = true;
    }
  };
  need(graph.outputs);
  need(more_outputs);
  std::for_each(order.rbegin(), order.rend(), [&](NodeId node) {
    if (graph.nodes[node].has_side_effects) needed[node] = true;
    if (needed[node]) need(graph.nodes[node].inputs);
  });
  std::erase_if(order, [&](NodeId node) { return !needed[node]; });
  return order;
}

Uses::Uses(const Graph& graph, std::span<const NodeId> nodes)
    : producers_(graph.tensors.size(), kNoNode),
      consumers_(graph.tensors.size()),
      is_graph_output_(graph.tensors.size()) {
  for (const NodeId node : nodes) {
    for (const TensorId input : graph.nodes[node].inputs) {
      if (input != kNoTensor) consumers_[input].push_back(node);
    }
    for (const TensorId output : graph.nodes[node].outputs) producers_[output] = node;
  }
  for (const TensorId output : graph.outputs) is_graph_output_[output] = true;
}

std::optional<NodeId> Uses::sole_consumer(TensorId tensor) const {
  const std::vector<NodeId>& readers = consumers_[tensor];
  if (is_graph_output_[tensor] || readers.empty() || readers.front() != readers.back()) return std::nullopt;
  return readers.front();
}

}  // namespace hone
