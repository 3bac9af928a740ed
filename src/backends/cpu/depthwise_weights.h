#pragma once

#include "backends/cpu/linear_layer.h"

namespace hone::cpu {

/// For each block of `width` channels, a row of floats for each tap, less the zero point. Float layers have a row for
/// the bias before those.
const float* pack_depthwise(const LinearLayer& linear, int width, const Toolkit& toolkit);

}  // namespace hone::cpu
