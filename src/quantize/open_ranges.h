#pragma once

#include <set>

#include "quantize/masks.h"

namespace hone {

/// The tensors of a calibrated graph in which features have met a size, a count or a position, as in a box times the
/// picture's width, or a sum over a sentence. No samples bound those. They reach as far as the next layer.
std::set<TensorId> find_open_ranges(const Graph& graph, std::span<const NodeId> order, const Uses& uses,
                                    const Masks& masks);

}  // namespace hone
