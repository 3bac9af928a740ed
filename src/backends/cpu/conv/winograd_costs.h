// What decides between Winograd's convolutions and a direct product, in multiply-adds of a vector.
#pragma once

#include <algorithm>

#include "backends/cpu/conv/linear_layer.h"

namespace hone::cpu {

/// Of transforming a vector of one point in or out.
inline constexpr double kTransformCost = 10;

/// Of fetching a vector of weights from memory while others are multiplied.
inline double fetch_cost(int lanes) { return std::max(12.0, 1.25 * lanes); }

/// For each vector of channels and each input channel. Winograd's must gain clearly, since its weights are larger and
/// take longer to load.
inline double cost_to_beat(const LinearLayer& linear, double rival_speed) {
  return 0.9 * static_cast<double>(linear.pixels()) * linear.taps() / rival_speed;
}

}  // namespace hone::cpu
