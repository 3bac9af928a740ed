// The layers that have tuned kernels. Each returns nothing for a node that it does not take.
#pragma once

#include <optional>

#include "backends/cpu/layer.h"

namespace hone::cpu {

/// CONV_2D, or a DEPTHWISE_CONV_2D with a depth multiplier. `window` may include the padding of a PAD before it.
Layer convolution_layer(const NodeView& node, const Window& window, const Toolkit& toolkit);
Layer fully_connected_layer(const NodeView& node, const Toolkit& toolkit);
std::optional<Layer> depthwise_layer(const NodeView& node, const Window& window, const Toolkit& toolkit);
std::optional<Layer> pool_layer(const NodeView& node, const Toolkit& toolkit);
std::optional<Layer> mean_layer(const NodeView& node, const Toolkit& toolkit);

}  // namespace hone::cpu
