// What the Emitter can tell of a node's results before the run. `alone` is a graph of that one node.
#pragma once

#include "passes/builder/emitter.h"

namespace hone::build {

/// The sizes of each output, or none if a rank is not known.
std::vector<Sizes> infer_sizes(const Graph& alone, const Terms& inputs);

/// The entries of each output, or none unless the node only computes with sizes.
std::vector<Sizes> infer_entries(const Graph& alone, const Terms& inputs);

bool can_have_entries(const Tensor& tensor);
Sizes constant_entries(const Tensor& tensor);
/// An open entry becomes 1, which divides anything.
Bytes entry_bytes(const Sizes& entries, DataType type);

}  // namespace hone::build
