// Runs each node by itself with its operator's plain kernel: the oracle of every other backend.
#pragma once

#include "runtime/backend.h"

namespace hone {

const Backend& reference_backend();

/// The step for one node, which other backends use where they have nothing faster.
Step reference_step(Graph& graph, NodeId id);

}  // namespace hone
