#pragma once

#include "graph/graph.h"

namespace hone {

/// Replaces patterns with the operators of ops/families/run_only.h, in a graph whose constants are folded and whose
/// shapes are concrete. Only the last node of a pattern is replaced, so a value in the middle that is wanted elsewhere
/// is still computed. The result cannot be written to a file.
void fuse_for_run(Graph& graph);

}  // namespace hone
