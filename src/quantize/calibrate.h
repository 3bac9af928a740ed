#pragma once

#include <vector>

#include "graph/module.h"
#include "hone/compiler.h"
#include "quantize/range.h"

namespace hone {

/// Runs the float model on every sample, and returns, indexed by tensor, the ranges of the `measured` tensors.
/// Fails if there is no sample, or on a value that is not finite, naming the sample and the first such tensor.
std::vector<Range> calibrate(const Module& module, const std::vector<TensorId>& measured, const SampleSource& samples,
                             const QuantizeOptions& options);

}  // namespace hone
