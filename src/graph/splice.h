#pragma once

#include <vector>

#include "graph/graph.h"

namespace hone {

/// Appends the nodes of `part` to `whole`, in order. `places` has an entry for each tensor of `part`: the tensor of
/// `whole` that takes its place, or kNoTensor to have it added. Returns `places` with those filled in.
std::vector<TensorId> splice(Graph& whole, Graph part, std::vector<TensorId> places);

/// Gives each of `ids` its place.
void renumber(std::vector<TensorId>& ids, const std::vector<TensorId>& places);

}  // namespace hone
