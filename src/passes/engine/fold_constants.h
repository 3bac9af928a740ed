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
};

/// On a constant that another shape of the inputs would change, so that it must not be cached for the model.
struct FoldedFromShapes {};

/// Replaces each node whose result is known before the run with that result. Infers the shapes on the way.
/// Returns the number of nodes that were folded.
int fold_constants(Graph& graph, FoldFor purpose, const Scope& scope = {.everywhere = true},
                   const HostedRule& hosted = {});

}  // namespace hone
