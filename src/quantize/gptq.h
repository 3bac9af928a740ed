// Rounding a layer's weights so that its outputs move least.
#pragma once

#include "hone/compiler.h"
#include "quantize/moments.h"

namespace hone {

/// Each to its nearest step, unless the layer has InputMoments and the options ask for more.
RoundedWeights round_weights(const NodeView& layer, const Quantization& quantization, IntegerRange limits,
                             const QuantizeOptions& options);

/// The mean square of the input that each weight multiplies; empty if that is not known.
std::vector<float> weight_importance(const NodeView& layer);

}  // namespace hone
