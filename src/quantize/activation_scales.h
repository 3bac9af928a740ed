// Choosing the scale and zero point of every computed tensor, under the rules of the operators.
#pragma once

#include <string>
#include <vector>

#include "graph/range.h"
#include "quantize/selection.h"

namespace hone {

struct ActivationScales {
  /// What a float tensor, or a constant that is no layer's weights, gets in an integer type.
  Quantization of(TensorId id, DataType type) const;

  /// For each tensor its INT8 and its INT16 form.
  std::vector<Quantization> forms;
  std::vector<std::string> warnings;
};

ActivationScales choose_activation_scales(const Graph& graph, const Selection& selection);

}  // namespace hone
