// Patterns of nodes that a backend does as one. They are found once, and whatever depends on sizes is checked for each
// new shape. Only a pattern's last node is replaced, so a value in the middle that is wanted elsewhere is still
// computed.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "graph/topology.h"
#include "ops/families/run_only.h"

namespace hone {

/// On the last node of what may be a layer norm or an RMS norm, in any spelling.
struct NormPattern {
  TensorId source;
  std::vector<NodeId> members;
  /// For the shapes in which it was found.
  std::shared_ptr<const LayerNorm> norm;
  /// Whether no constant ties it to that width.
  bool takes_any_width;

  /// Null if the members are no such norm at the graph's present shapes.
  std::shared_ptr<const LayerNorm> at_present_shapes(const Graph& graph, const Uses& uses) const;
};

/// Marks the norms, and makes one node of each GELU. The result holds for all sizes.
void fuse_formulas_for_run(Graph& graph);

/// The output of a node that has an output_view(), as a view through the reshapes, transposes and slices before it,
/// which are added to `skipped`.
std::optional<ViewOf> merged_view(const NodeView& node, const Uses& uses, std::vector<NodeId>& skipped);

/// Makes a node of each norm and each merged view, for the present shapes alone.
void fuse_at_present_shapes(Graph& graph);

/// `node` takes the place of another, with its output and its origin.
void replace_node(Graph& graph, NodeId id, Node node, std::vector<TensorId> inputs);

}  // namespace hone
