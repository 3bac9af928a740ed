// The AVX-VNNI kernels, compiled against a scalar model of their two instructions.
#pragma once

#include "backends/cpu/ukernels/kernel_table.h"

namespace hone::cpu {

KernelTable modelled_avx_vnni_kernels(KernelTable avx2);

}  // namespace hone::cpu
