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
  /// An input of pixels has the range from black to white, whatever the samples span.
  std::optional<std::pair<float, float>> range;
};

/// Fails on options that quantize() would refuse, so that a config can be checked before it runs.
void check_options(const QuantizeOptions& options);

/// Fails on types that the target lacks. Where it has no narrow weights under float activations, Hone's own choice
/// becomes int8 with layers raised to int16 or float32.
QuantizeOptions within_target(QuantizeOptions options, bool has_samples);

/// Otherwise Hone chooses.
inline bool names_scheme(const QuantizeOptions& options) { return options.type || options.weight_type; }

/// Whether the result is judged, and raised until it is good enough.
inline bool is_mended(const QuantizeOptions& options) { return !names_scheme(options) || options.min_sqnr; }

/// Of the layers that are neither named nor raised.
DataType activation_type(const QuantizeOptions& options);

/// Of a layer with such activations.
DataType weight_type_for(DataType activations, const QuantizeOptions& options);

/// Whether a LayerPrecision with this pattern would match.
bool has_layer(const Module& module, std::string_view pattern);

/// Not if only the weights shrink, or if the model brings all its ranges from training. Samples may help even then.
bool needs_samples(const Module& module, const QuantizeOptions& options);

/// For a model with no samples: unless a type is named or its ranges come from training, only its weights shrink.
QuantizeOptions without_samples(const Module& module, QuantizeOptions options);

/// Infers shapes. Scales that a kernel refuses are an error now, and not when the file is loaded.
void check_kernels(Module& module);

/// A layer, an input or an output that mending has made more exact.
struct Raise {
  std::string name;
  /// Or INPUT, or OUTPUT.
  std::string op;
  std::string precision;
};

struct Quantized {
  Module module;
  /// The float model, equalised and annotated, with the same names and numbers.
  Module calibrated;
  /// One line each: operators that stayed in float, joined ranges that are unlike, metadata that was dropped.
  std::vector<std::string> warnings;
  /// As they were followed.
  QuantizeOptions options;
  std::vector<Raise> raises;
  /// Why, in a line for each graph that was mended. The warnings have these too.
  std::vector<std::string> reasons;
};

/// `first`, and those of the options' other signatures.
ModuleSamples samples_of_graphs(const Module& module, const SampleSource& first, const QuantizeOptions& options);

/// Folds constants, but runs no other pass. `samples` may be empty if none are needed. Errors name the module's file.
Quantized quantize(const Module& module, const ModuleSamples& given, const QuantizeOptions& asked);

}  // namespace hone
