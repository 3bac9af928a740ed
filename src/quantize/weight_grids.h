#pragma once

#include "graph/graph.h"

namespace hone {

/// Fake-quantised weights have been folded by the time that they get here, perhaps with a batch norm, but their values
/// still lie on whole steps. If most of a graph's weights do, this gives those a TrainedGrid.
void find_weight_grids(Graph& graph);

}  // namespace hone
