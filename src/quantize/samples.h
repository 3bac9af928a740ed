#pragma once

#include "graph/graph.h"
#include "hone/compiler.h"

namespace hone {

/// What ONE calibrates on when it is given no data: three samples of floats in -5..5. Other types get 0 or 1.
/// They are the same on every machine.
SampleSource random_samples(const Graph& graph);

}  // namespace hone
