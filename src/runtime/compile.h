#pragma once

#include <vector>

#include "runtime/session.h"

namespace hone {

struct CompiledGraph {
  /// With the inputs and outputs that it had, and the nodes as the backends have rewritten them.
  Graph graph;
  std::vector<Step> steps;
  std::vector<NodePlacement> placement;
};

/// Shares out a graph, whose constants are folded and whose shapes are inferred, among the session's backends, and
/// joins their steps. What one fails to compile goes to the next, with a warning.
CompiledGraph compile(Graph graph, const Session& session, bool is_whole_model);

}  // namespace hone
