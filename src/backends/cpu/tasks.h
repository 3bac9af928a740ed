#pragma once

#include "backends/cpu/layer.h"
#include "runtime/step.h"

namespace hone::cpu {

/// Gives `step` its work: the layer from input 0 to output 0, cut into bands for `threads`.
void schedule(Step& step, Layer layer, Epilogue epilogue, int threads);

}  // namespace hone::cpu
