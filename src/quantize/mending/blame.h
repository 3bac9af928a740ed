// What a finished model loses, and which of its layers are to blame.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "quantize/mending/measures.h"
#include "quantize/quantize.h"

namespace hone {

struct Assessment {
  /// Of the values of every output and part, in each graph that has samples.
  std::vector<Measure> measures;
  /// By the tensor of the first graph that a layer writes, or an input: the noise over signal that it alone gives the
  /// outputs.
  std::map<TensorId, double> blame;
};

/// `written` is `result.module` as its file has it.
Assessment assess(const Module& original, const Quantized& result, const Module& written, const ModuleSamples& samples);

/// Those of int16 and float32 activations, with int8 weights, that keep every output at 20 dB, each with its worst
/// figure.
std::vector<std::pair<DataType, double>> find_working_types(const Module& original, const Quantized& result,
                                                            const ModuleSamples& samples);

}  // namespace hone
