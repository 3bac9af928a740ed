#pragma once

#include <functional>
#include <span>
#include <vector>

#include "graph/graph.h"

namespace hone {

struct NodeGroup {
  int kind = 0;
  /// In execution order.
  std::vector<NodeId> nodes;
};

/// Gathers the nodes of `order` into groups of one kind each, which can run one after another; `kinds` is by node.
/// It makes as few groups of the kinds that `counts` as it can, and then as few in all. With two kinds no order gives
/// fewer; with more, the best order is NP-hard to find. No node moves past one with side effects.
std::vector<NodeGroup> group_nodes(const Graph& graph, std::span<const NodeId> order, std::span<const int> kinds,
                                   const std::function<bool(int kind)>& counts);

}  // namespace hone
