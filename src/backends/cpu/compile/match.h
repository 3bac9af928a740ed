// Chooses the layer for a node, or for a pattern of nodes.
#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/layers/layer.h"
#include "graph/topology.h"

namespace hone::cpu {

/// A layer and the nodes that it stands for.
struct Match {
  Layer layer;
  /// In execution order. It runs in the place of the last.
  std::vector<NodeId> nodes;
  /// The first is what the layer's bands read; it finds the others among the step's operands.
  std::vector<TensorId> inputs;
  TensorId output;
};

/// Whether the match of a later node will include this one.
bool is_absorbed(const NodeView& node, const Uses& uses);

/// Nodes are offered in execution order, but for those that are absorbed or that an earlier step has taken.
std::optional<Match> match_layer(const NodeView& node, const Uses& uses, const Toolkit& toolkit);

}  // namespace hone::cpu
