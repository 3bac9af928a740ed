#pragma once

#include "backends/cpu/conv/linear_layer.h"

namespace hone::cpu {

/// For each block of `width` channels, a row of floats for each tap, less the zero point. Float layers have a row for
/// the bias before those.
const float* pack_depthwise(const LinearLayer& linear, int width, const Toolkit& toolkit);

/// The weights of an 8-bit layer less their zero point, as [tap, channel].
std::vector<std::int16_t> centred_weights(const LinearLayer& linear);

inline int quads_in_block(int taps) { return 1 + taps * (taps / 4 + 1); }

/// As in an Int8DepthwiseCall.
struct Quads {
  const std::int32_t* bytes = nullptr;
  const std::int32_t* excess = nullptr;
};

/// For ukernels/generic/depthwise_quads.h; null if that cannot do the layer. `weights` are the centred ones.
Quads pack_quads(const LinearLayer& linear, std::span<const std::int16_t> weights, const Toolkit& toolkit);

}  // namespace hone::cpu
