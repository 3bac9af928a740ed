// Outputs that rank classes.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "graph/graph.h"
#include "quantize/mending/measures.h"

namespace hone::tools {

/// Whether it is one row of real numbers for each item of the batch.
bool looks_like_scores(const Tensor& output);

/// The classes with the highest scores, best first. Of equal values the first wins, as in an ARG_MAX; a NaN is last.
std::vector<std::size_t> top_of(std::span<const double> row, std::size_t count);

}  // namespace hone::tools
