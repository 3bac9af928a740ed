// Masks: huge or infinite values that mark places, and would leave the real values beside them a single step. Before a
// SOFTMAX they saturate. Anywhere else, what holds them stays in float.
#pragma once

#include <map>
#include <set>
#include <span>

#include "graph/topology.h"
#include "ops/schema/node_view.h"
#include "quantize/calibrate.h"

namespace hone {

struct Masks {
  /// Looks at a calibrated graph.
  Masks(const Graph& graph, std::span<const NodeId> order, const Uses& uses);

  /// For masks and masked scores: ranges that end where a score counts for nothing.
  std::map<TensorId, Calibrated> ranges;
  /// The nodes that compute masks. They must stay in float, since a huge factor follows any error of theirs.
  std::set<NodeId> makers;
  /// The tensors that hold masks which cannot saturate.
  std::set<TensorId> carriers;
};

/// Whether it is a padding whose fill loses every maximum, and so may saturate too.
bool pads_for_max_pool(const NodeView& node, const Uses& uses);

/// Whether it has a constant so large that it can only be a mask.
bool writes_huge_constant(const NodeView& node);

/// Whether infinities in an input would all vanish in a softmax or a search, as those of a mask do.
bool may_hold_mask(const Graph& graph, TensorId input);

/// The node that only rearranges its input into `id`, if nothing else reads that input.
std::optional<NodeId> sole_rearrangement(const Graph& graph, const Uses& uses, TensorId id);

}  // namespace hone
