// The layers of constant weights in the type of their activations. `window` may include the padding of a PAD.
#pragma once

#include "backends/cpu/layers/layer.h"

namespace hone::cpu {

/// The fastest layer for a CONV_2D or DEPTHWISE_CONV_2D, or for a FULLY_CONNECTED, of the part's graph.
Layer windowed_layer(const NodeView& node, const Window& window, const Toolkit& toolkit);
Layer fully_connected_layer(const NodeView& node, const Toolkit& toolkit);

}  // namespace hone::cpu
