#pragma once

#include "graph/topology.h"

namespace hone {

/// PyTorch follows an attention's softmax with where(isnan(x), 0, x), for rows that are wholly masked. If just such a
/// guard reads `shares`, this is its output; else `shares`.
TensorId guarded_softmax(const Graph& graph, const Uses& uses, TensorId shares);

}  // namespace hone
