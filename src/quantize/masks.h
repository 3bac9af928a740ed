// Masks before a SOFTMAX. Their huge negative values must saturate, or else they leave the scores a single step.
#pragma once

#include <map>
#include <set>
#include <span>

#include "graph/topology.h"
#include "quantize/calibrate.h"

namespace hone {

struct Masks {
  /// Looks at a calibrated graph.
  Masks(const Graph& graph, std::span<const NodeId> order, const Uses& uses);

  /// For masks and masked scores: ranges that end where a score counts for nothing.
  std::map<TensorId, Calibrated> ranges;
  /// The nodes that compute masks. They must stay in float, since a huge factor follows any error of theirs.
  std::set<NodeId> makers;
};

/// The node that only rearranges its input into `id`, if nothing else reads that input.
std::optional<NodeId> sole_rearrangement(const Graph& graph, const Uses& uses, TensorId id);

}  // namespace hone
