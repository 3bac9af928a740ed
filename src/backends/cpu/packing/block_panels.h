// The weights of a FULLY_CONNECTED that are blockwise or 16-bit floats, as ukernels/block_kernels.h lays them out. They
// are only put in another order, and take about the room that they have in their file.
#pragma once

#include <vector>

#include "backends/cpu/layers/layer.h"

namespace hone::cpu {

struct BlockPanels {
  /// Null unless the node has such constant weights, in a form that the kernels take.
  static const BlockProduct* product_for(const NodeView& node, const KernelTable& kernels);
  /// For a node that has a product.
  static const BlockPanels& of(const NodeView& node, const Toolkit& toolkit);

  int count() const { return divide_up(channels, width); }
  const std::byte* panel(int index) const { return packed + index * panel_bytes; }
  const float* bias_from(int channel) const { return bias.empty() ? nullptr : &bias[channel]; }

  const BlockProduct* product;
  /// Of a panel.
  int width;
  int channels;
  int blocks;
  int offset = 0;
  PanelScales scales{};
  FloatClamp clamp{};
  /// For whole panels, or empty.
  std::vector<float> bias;
  std::ptrdiff_t panel_bytes = 0;
  const std::byte* packed = nullptr;
};

}  // namespace hone::cpu
