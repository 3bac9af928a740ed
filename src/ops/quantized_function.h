// Real functions of one quantised element, with the bits of LiteRT's look-up tables.
#pragma once

#include <functional>

#include "ops/node_view.h"

namespace hone {

/// On 8 bits: dequantises, applies `function` and quantises. On 16 bits: interpolates between 513 such values.
Kernel map_reals(const NodeView& node, const std::function<float(float)>& function);

template <float (*Function)(float)>
Kernel quantized_function(const NodeView& node) {
  return map_reals(node, Function);
}

/// LOGISTIC or TANH on INT16, which share one table of the logistic function.
Kernel squash_int16(const NodeView& node);

}  // namespace hone
