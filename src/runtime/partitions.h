#pragma once

#include <vector>

#include "runtime/session.h"

namespace hone {

struct Partitions {
  /// With the inputs and outputs that it had, and the nodes as the backends have rewritten them.
  Graph graph;
  std::vector<Step> steps;
  std::vector<NodePlacement> placement;
};

/// Shares out a piece of the module's graph `origin`, whose shapes are concrete, among the session's backends, and
/// joins their steps. What one fails to compile goes to the next, with a warning.
Partitions compile_partitions(Graph graph, int origin, const Session& session, bool is_whole_model);

}  // namespace hone
