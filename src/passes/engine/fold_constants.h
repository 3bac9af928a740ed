#pragma once

#include "graph/graph.h"
#include "ops/schema/infer_shapes.h"
#include "passes/engine/scope.h"

namespace hone {

enum class FoldFor {
  /// Keeps what a file needs: compressed weights stay compressed, nothing grows, and inputs stay resizable.
  kFile,
  /// Folds all that is known for the present input shapes.
  kRun,
  /// Folds what no shape of the inputs would change. Weights that only layers read are left as DeferredData.
  kAnyShape,
};

/// On a constant that another shape of the inputs would change, so that it must not be cached for the model.
struct FoldedFromShapes {};

/// For a kernel that reads them as they are.
void make_deferred_inputs(Graph& graph, NodeId id);

/// Replaces each node whose result is known before the run with that result. Infers the shapes on the way.
/// Returns the number of nodes that were folded.
int fold_constants(Graph& graph, FoldFor purpose, const Scope& scope = {.everywhere = true},
                   const HostedRule& hosted = {});

}  // namespace hone
