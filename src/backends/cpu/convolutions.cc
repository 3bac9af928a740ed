#include "backends/cpu/convolutions.h"

namespace hone::cpu {

Layer windowed_layer(const NodeView& node, const Window& window, const Uses& /*uses*/, const Toolkit& toolkit) {
  const std::optional<Layer> layer = depthwise_layer(node, window, toolkit);
  return layer ? *layer : convolution_layer(node, window, toolkit);
}

}  // namespace hone::cpu
