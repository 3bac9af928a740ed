// Chooses the layer for a node, or for a pattern of nodes.
#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/compile/fused_layer.h"
#include "graph/topology.h"
#include "ops/layout/view.h"

namespace hone::cpu {

class Patterns {
 public:
  /// `uses` must outlive it.
  Patterns(const Graph& graph, std::span<const NodeId> nodes, const Uses& uses);

  /// Whether a norm or an attention may end with the node.
  bool ends_pattern(const NodeView& node) const;
  /// Whether its operator has a layer of its own.
  static bool has_layer(const NodeView& node);

  /// The layer that ends with the node at the present shapes, with no epilogue yet. The first of its inputs is what its
  /// bands read; it finds the others among the step's operands.
  std::optional<FusedLayer> match(const NodeView& node, const Toolkit& toolkit) const;

 private:
  const Uses& uses_;
  /// By node, the SOFTMAX of the attention that may end there.
  std::vector<NodeId> softmaxes_;
};

/// Whether a view needs no copy of its own. A part of a larger tensor would keep all of that in the arena.
bool can_borrow(const ViewOf& seen, const Graph& graph, const Uses& uses);

}  // namespace hone::cpu
