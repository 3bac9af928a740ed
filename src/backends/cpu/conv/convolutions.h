// The layers of constant weights in the type of their activations. `window` may include the padding of a PAD.
#pragma once

#include <optional>

#include "backends/cpu/layers/layer.h"

namespace hone::cpu {

/// The fastest layer for a CONV_2D or DEPTHWISE_CONV_2D, or for a FULLY_CONNECTED, of the part's graph.
Layer windowed_layer(const NodeView& node, const Window& window, const Uses& uses, const Toolkit& toolkit);
Layer fully_connected_layer(const NodeView& node, const Toolkit& toolkit);

/// The plain forms, which need to know nothing of the graph around the node. The first takes any convolution.
Layer convolution_layer(const NodeView& node, const Window& window, const Toolkit& toolkit);
std::optional<Layer> depthwise_layer(const NodeView& node, const Window& window, const Toolkit& toolkit);

}  // namespace hone::cpu
