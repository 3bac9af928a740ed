// The sweeps of fuse_for_run().
#pragma once

#include <vector>

#include "graph/topology.h"
#include "ops/layout/view.h"

namespace hone {

/// A graph with its wiring as it was when a sweep began.
struct Sweep {
  explicit Sweep(Graph& target) : graph(target), order(execution_order(target)), uses(target, order) {}

  /// `node` takes the place of another, with its output and its origin.
  void replace(NodeId id, Node node, std::vector<TensorId> inputs) const;

  Graph& graph;
  std::vector<NodeId> order;
  Uses uses;
};

/// Layer norms, RMS norms and GELU, in any spelling.
void fuse_norms_and_gelu(const Sweep& sweep);
void fuse_attention(const Sweep& sweep);
/// A chain of reshapes, transposes and slices becomes one copy, or none.
void merge_views(const Sweep& sweep);
/// Spells elementwise nodes in the forms that have tuned kernels.
void plain_arithmetic(const Sweep& sweep);

/// A node that copies a view of `source`; a RESHAPE to its output's stated shape, if that does.
Node view_node(const View& view, const Tensor& source);

}  // namespace hone
