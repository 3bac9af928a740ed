// State that a run only writes into or appends to stays in one buffer, so that the run costs what it adds. That is a
// key-value cache, a resource variable and a loop's accumulator alike.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace hone {

struct InPlace {
  /// Each first tensor has the Value of the second.
  std::vector<std::pair<TensorId, TensorId>> aliases;
  /// READ_VARIABLE nodes whose result is the variable itself, each after the VAR_HANDLE that names it.
  std::vector<std::pair<NodeId, NodeId>> variables;
};

/// On an APPEND.
struct Append {
  TensorId before;
  /// Its output, which has room to spare.
  TensorId stored;
  /// The output of the CONCATENATION that it stands for, of which only the shape is still worked out.
  TensorId joined;
  int axis;
};

/// On a node that writes into a tensor which earlier nodes read: they must be done before it starts.
struct Overwrites {};

/// Rewrites the graph and `order`, its execution order. `state` has the positions of outputs and of their inputs.
InPlace update_in_place(Graph& graph, std::vector<NodeId>& order, std::span<const std::pair<int, int>> state);

}  // namespace hone
