// Where the elements come from, for a node that only moves them and whose other operands are constants.
#pragma once

#include <vector>

#include "ops/schema/node_view.h"

namespace hone {

/// For each element of an output, that of the input `data` which the reference kernel puts there; -1 for a zero of
/// padding.
std::vector<std::int32_t> trace_sources(const NodeView& node, int data = 0, int output = 0);

/// The longest run, among the divisors of `run`, in which the sources are consecutive and aligned.
std::int64_t longest_run(std::span<const std::int32_t> sources, std::int64_t run);

}  // namespace hone
