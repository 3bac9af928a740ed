#pragma once

#include "backends/cpu/compile/fused_layer.h"

namespace hone::cpu {

/// The step that runs the layer, cut into bands for `threads`.
Step schedule(FusedLayer whole, int threads);

}  // namespace hone::cpu
