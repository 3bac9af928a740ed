// Rounding float constants to integers. Each result is a new tensor, since the float one may have other uses.
#pragma once

#include <optional>

#include "hone/compiler.h"
#include "ops/schema/node_view.h"

namespace hone {

/// To INT4, INT8, UINT8 or INT16. Values outside the range are clamped.
Tensor quantize_constant(const Tensor& constant, DataType type, const Quantization& quantization);

/// The float constant that an integer one stands for.
Tensor dequantize_constant(const Tensor& constant);

/// In steps of a layer's sums, as INT32, or INT64 under INT16 activations. Nothing if it leaves the sums no room.
std::optional<Tensor> quantize_bias(const Tensor& bias, DataType activations, double input_scale,
                                    const std::vector<float>& weight_scales);

struct WeightScheme {
  /// UINT8 weights have a zero point, and the others are symmetric.
  DataType type;
  Granularity granularity;
};

/// Of a layer's integer activations.
struct LayerScales {
  DataType type;
  double input;
  double output;
};

struct QuantizedLayer {
  Tensor weights;
  /// There may be one where the layer had none.
  std::optional<Tensor> bias;
};

/// The constants of a float convolution or fully connected layer. Without `scales`, the bias stays a float.
QuantizedLayer quantize_layer(const NodeView& layer, WeightScheme scheme, std::optional<LayerScales> scales,
                              const QuantizeOptions& options);

}  // namespace hone
