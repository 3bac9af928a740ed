#pragma once

#include <vector>

#include "backends/cpu/ukernels/kernel_table.h"
#include "runtime/step.h"

namespace hone::cpu {

/// One step writes the cache, and the next reads it. None for another node, or if a head is not whole vectors.
std::vector<Step> cached_attention_steps(const NodeView& node, const KernelTable& kernels, int threads);

}  // namespace hone::cpu
