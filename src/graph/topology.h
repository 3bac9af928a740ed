// What follows from how nodes are wired. Nothing here recurses: graphs can be 100,000 nodes deep.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/graph.h"

namespace hone {

/// For each tensor the node that writes it, or kNoNode. Fails if two nodes write one tensor.
std::vector<NodeId> find_producers(const Graph& graph);

/// The nodes that the outputs or a side effect need, each after those that it reads from. Nodes that already stand
/// in a valid order keep it. Fails on a cycle.
std::vector<NodeId> execution_order(const Graph& graph, const std::vector<TensorId>& more_outputs = {});

/// Of nodes or tensors.
inline std::vector<std::int32_t> backwards(std::span<const std::int32_t> ids) { return {ids.rbegin(), ids.rend()}; }

/// Who writes and who reads each tensor, among the given nodes. A snapshot: it does not follow rewrites.
class Uses {
 public:
  Uses(const Graph& graph, std::span<const NodeId> nodes);

  NodeId producer(TensorId tensor) const { return producers_[tensor]; }
  /// In the order of `nodes`; a node that reads the tensor twice is listed twice.
  const std::vector<NodeId>& consumers(TensorId tensor) const { return consumers_[tensor]; }
  bool is_graph_output(TensorId tensor) const { return is_graph_output_[tensor]; }

  /// The tensor must be stored whole, and its readers are to know nothing of how it is made.
  void cut(TensorId tensor) {
    producers_[tensor] = kNoNode;
    is_graph_output_[tensor] = true;
  }

  /// The node that alone needs the tensor, so that a fusion may do away with it.
  std::optional<NodeId> sole_consumer(TensorId tensor) const;

 private:
  std::vector<NodeId> producers_;
  std::vector<std::vector<NodeId>> consumers_;
  std::vector<bool> is_graph_output_;
};

}  // namespace hone
