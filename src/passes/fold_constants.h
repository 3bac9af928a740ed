#pragma once

#include "graph/graph.h"
#include "passes/scope.h"

namespace hone {

enum class FoldFor {
  /// Keeps what a file needs: compressed weights stay compressed, nothing grows, and inputs stay resizable.
  kFile,
  /// Folds all that is known for the present input shapes.
  kRun,
};

/// Replaces each node whose result is known before the run with that result. Infers the shapes on the way.
/// Returns the number of nodes that were folded.
int fold_constants(Graph& graph, FoldFor purpose, const Scope& scope = {.everywhere = true});

}  // namespace hone
