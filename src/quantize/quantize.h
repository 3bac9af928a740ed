// Post-training quantisation: from a float model and samples of its input to an 8-bit model.
#pragma once

#include <string>
#include <vector>

#include "graph/module.h"
#include "hone/compiler.h"
#include "quantize/samples.h"

namespace hone {

/// What `one-quantize` does unless told otherwise: UINT8, one scale a layer, percentiles 1 and 99.
inline QuantizeOptions one_quantize_defaults() {
  return {.type = DataType::kUInt8, .granularity = Granularity::kLayer, .ranges = RangeMethod::kPercentile, .equalize = false, .correct_bias = false, .compensate_rounding = false};
}

/// Fails on options that quantize() would refuse, so that a config can be checked before it runs.
void check_options(const QuantizeOptions& options);

struct Quantized {
  Module module;
  /// One line each: operators that stayed in float, joined ranges that are unlike, metadata that was dropped.
  std::vector<std::string> warnings;
};

/// Folds constants, but runs no other pass. Errors name the module's file.
Quantized quantize(const Module& module, const SampleSource& samples, const QuantizeOptions& options);

}  // namespace hone
