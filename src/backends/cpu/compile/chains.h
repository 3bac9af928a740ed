// Layers that feed one another run by bands of rows, so that what lies between them is only a ring of rows that stays
// in the cache. The bands follow from which rows each layer needs, whatever its operator.
#pragma once

#include <vector>

#include "backends/cpu/compile/fused_layer.h"

namespace hone::cpu {

/// Whether its input is of a kind and size that a chain would keep in a ring.
bool may_follow_in_chain(const FusedLayer& next);

/// Whether such a `next` could follow `first` in a chain, if nothing else reads the output of `first`.
bool can_chain(const FusedLayer& first, const FusedLayer& next);

/// The longest path that schedule_path() should be given.
inline constexpr std::size_t kLongestPath = 16;

/// Cuts a path of layers, each of which can follow the one before, into chains where those gain. Gives their steps.
std::vector<Step> schedule_path(std::vector<FusedLayer> path, int threads);

}  // namespace hone::cpu
