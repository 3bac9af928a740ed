#pragma once

#include <vector>

#include "backends/cpu/ukernels/kernel_table.h"

namespace hone::cpu {

/// The tables that this processor can run, from the plainest to the best.
const std::vector<KernelTable>& available_kernels();

/// The best of those, or of those up to the one that the environment variable HONE_MAX_ISA names.
const KernelTable& best_kernels();

}  // namespace hone::cpu
