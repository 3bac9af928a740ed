// Post-training quantisation: from a float model and samples of its input to a model of integers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/module.h"
#include "hone/compiler.h"
#include "quantize/samples.h"

namespace hone {

/// What `one-quantize` does unless told otherwise: UINT8, one scale a layer, percentiles 1 and 99.
inline QuantizeOptions one_quantize_defaults() {
  return {.type = DataType::kUInt8,
          .granularity = Granularity::kLayer,
          .ranges = RangeMethod::kPercentile,
          .equalize = false,
          .correct_bias = false,
          .compensate_rounding = false};
}

/// On a float input or output of the first graph: what it becomes, whatever the options say.
struct EdgeType {
  DataType type;
};

/// Fails on options that quantize() would refuse, so that a config can be checked before it runs.
void check_options(const QuantizeOptions& options);

/// Of a layer with such activations.
DataType weight_type_for(DataType activations, const QuantizeOptions& options);

/// Whether a LayerPrecision with this pattern would match.
bool has_layer(const Module& module, std::string_view pattern);

/// Not if only the weights shrink, or if the model brings all its ranges from training. Samples may help even then.
bool needs_samples(const Module& module, const QuantizeOptions& options);

/// Infers shapes. Scales that a kernel refuses are an error now, and not when the file is loaded.
void check_kernels(Module& module);

struct Quantized {
  Module module;
  /// The float model, equalised and annotated, with the same names and numbers.
  Module calibrated;
  /// One line each: operators that stayed in float, joined ranges that are unlike, metadata that was dropped.
  std::vector<std::string> warnings;
};

/// Folds constants, but runs no other pass. `samples` may be empty if none are needed. Errors name the module's file.
Quantized quantize(const Module& module, const SampleSource& samples, const QuantizeOptions& asked);

}  // namespace hone
