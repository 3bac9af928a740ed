// Rounding float constants to integers. Each result is a new tensor, since the float one may have other uses.
#pragma once

#include <optional>

#include "hone/compiler.h"
#include "ops/node_view.h"

namespace hone {

/// With one scale and zero point. Values outside their range are clamped.
Tensor quantize_constant(const Tensor& constant, DataType type, const Quantization& quantization);

struct QuantizedLayer {
  Tensor weights;
  std::optional<Tensor> bias;
};

/// The constants of a float convolution or fully connected layer, for the final scales of its input and output.
QuantizedLayer quantize_layer(const NodeView& layer, double input_scale, double output_scale,
                              const QuantizeOptions& options);

}  // namespace hone
