#pragma once

#include "graph/graph.h"
#include "hone/compiler.h"

namespace hone {

/// What ONE calibrates on when it is given no data: three samples of floats in -5..5. Other types get 0 or 1.
/// They are the same on every machine.
SampleSource random_samples(const Graph& graph);

/// The graph's inputs, as constants that hold one sample. Nothing past the last.
std::optional<std::vector<Tensor>> draw_sample(const Graph& graph, const SampleSource& samples, std::int64_t number);

}  // namespace hone
