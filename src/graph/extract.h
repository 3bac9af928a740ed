#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace hone {

/// Some nodes in a graph of their own, numbered in the given order, with the tensors that they use.
struct Extract {
  /// Its inputs are what the nodes read but neither write nor have as constants; its outputs are all that they write.
  Graph graph;
  /// For each of its tensors, the one that it was copied from.
  std::vector<TensorId> sources;
};

/// `nodes` are in execution order. Takes time for those nodes only, however large `graph` is.
Extract extract(const Graph& graph, std::span<const NodeId> nodes);

}  // namespace hone
