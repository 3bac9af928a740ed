// Checking and walking the layout of a sparse constant.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/graph.h"

namespace hone {

/// How many elements `sparsity` stores of a tensor of `shape`. Fails unless each of them lies inside the tensor.
std::int64_t count_stored_elements(const Sparsity& sparsity, const Shape& shape);

/// For each stored element of a valid sparse tensor, its index in the dense one.
std::vector<std::int32_t> dense_positions(const Tensor& tensor);

/// Puts a DENSIFY before every other reader of a sparse constant, so that no kernel or pass takes it for dense.
void densify_for_readers(Graph& graph);

}  // namespace hone
