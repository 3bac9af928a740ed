// Runs the float model on samples, and notes on its tensors and layers what the later steps need to know.
#pragma once

#include <optional>
#include <vector>

#include "graph/module.h"
#include "graph/range.h"
#include "hone/compiler.h"

namespace hone {

/// On each float tensor that a run computed or was given.
struct Calibrated {
  Range extremes;
  /// By the options' method.
  Range for_8_bits;
  Range for_16_bits;
  /// The shares of the values in equal bins over `extremes`.
  std::vector<float> histogram;
};

/// On a tensor whose channels, along its last axis, equalisation has multiplied by these.
struct ChannelFactors {
  std::vector<float> factors;
};

/// On a node whose precision is not that of the options.
struct NodePrecision {
  DataType type;
  std::optional<Granularity> granularity;
};

/// Runs every graph that has samples, and all that they call. Fails if there is no sample, or on a value that is not
/// finite, naming the sample and the first such tensor. Only padding, and what a SOFTMAX is to mask, may be minus
/// infinity.
void calibrate(Module& module, const SampleSource& samples, const QuantizeOptions& options);

}  // namespace hone
