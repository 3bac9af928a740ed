// Choosing the scale and zero point of every computed tensor, under the rules of the operators.
#pragma once

#include <string>
#include <vector>

#include "quantize/range.h"
#include "quantize/selection.h"

namespace hone {

struct ActivationScales {
  /// By tensor; empty for constants and for tensors that are not float.
  std::vector<Quantization> by_tensor;
  std::vector<std::string> warnings;
};

/// `ranges` holds, by tensor, those of the selection's measured tensors.
ActivationScales choose_activation_scales(const Graph& graph, const Selection& selection, std::vector<Range> ranges,
                                          DataType type);

}  // namespace hone
