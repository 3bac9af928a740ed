// The layers of constant weights in the type of their activations. `window` may include the padding of a PAD.
#pragma once

#include <optional>

#include "backends/cpu/layer.h"
#include "graph/topology.h"

namespace hone::cpu {

/// The fastest of the following for a CONV_2D or DEPTHWISE_CONV_2D.
Layer windowed_layer(const NodeView& node, const Window& window, const Uses& uses, const Toolkit& toolkit);

/// CONV_2D, or a DEPTHWISE_CONV_2D with a depth multiplier.
Layer convolution_layer(const NodeView& node, const Window& window, const Toolkit& toolkit);
Layer fully_connected_layer(const NodeView& node, const Toolkit& toolkit);
std::optional<Layer> depthwise_layer(const NodeView& node, const Window& window, const Toolkit& toolkit);

}  // namespace hone::cpu
