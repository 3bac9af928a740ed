// The layers that have tuned kernels. Each returns nothing for a node that it does not take.
#pragma once

#include <optional>

#include "backends/cpu/convolutions.h"
#include "backends/cpu/layer.h"

namespace hone::cpu {

std::optional<Layer> transposed_convolution_layer(const NodeView& node, const Toolkit& toolkit);
/// These two have INT8 or INT4 weights, and float activations. The first reads a whole, dense image for any band.
Layer hybrid_convolution_layer(const NodeView& node, const Toolkit& toolkit);
std::optional<Layer> hybrid_layer(const NodeView& node, const Toolkit& toolkit);
/// It reads the right-hand side as the step's input 1.
std::optional<Layer> matmul_layer(const NodeView& node, const Toolkit& toolkit);
std::optional<Layer> softmax_layer(const NodeView& node, const Toolkit& toolkit);
/// MEAN over the last axis.
std::optional<Layer> line_mean_layer(const NodeView& node, const Toolkit& toolkit);
std::optional<Layer> pool_layer(const NodeView& node, const Toolkit& toolkit);
std::optional<Layer> mean_layer(const NodeView& node, const Toolkit& toolkit);

}  // namespace hone::cpu
