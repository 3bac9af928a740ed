// Writing at indices that come in the run.
#pragma once

#include "passes/builder/functions.h"

namespace hone::build {

/// One of the UNSORTED_SEGMENT operators, for a vector of numbers, of which a negative one drops its row.
Term by_segments(Op op, const Term& rows, const Term& numbers, const Term& count);

/// Zeros of these sizes, plus the updates at their indices.
Term scatter_into_zeros(const Term& indices, const Term& updates, const Term& sizes);

enum class Scatter { kReplace, kAdd, kMultiply, kLargest, kLeast, kMean };

/// The last axis of `tuples` indexes the first axes of `x`. Of several updates that replace one place, the last stays.
Term scatter(const Term& x, const Term& tuples, const Term& updates, Scatter how);

}  // namespace hone::build
