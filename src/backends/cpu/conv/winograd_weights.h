#pragma once

#include "backends/cpu/conv/linear_layer.h"

namespace hone::cpu {

/// A layer's weights at the points of a tile, as floats or as int16.
class WinogradWeights {
 public:
  /// For integers: whether the points fit int16, and every sum what is left of 32 bits once their scale is taken out.
  static bool is_accurate(const LinearLayer& linear, WinogradTile tile);

  WinogradWeights(const LinearLayer& linear, WinogradTile tile, const Toolkit& toolkit);

  const std::byte* of(const Panel& panel, int point) const { return packed_ + panel.weights + point * panel.run_bytes; }

  /// With a run for each point.
  Panels panels;
  /// As the model has them, for the windows that are computed directly.
  Bytes plain;

 private:
  const std::byte* packed_;
};

}  // namespace hone::cpu
