// The table of each instruction set. Each may be called only if the processor has its instructions.
#pragma once

#include "backends/cpu/kernel_table.h"

namespace hone::cpu {

KernelTable portable_kernels();
KernelTable avx2_kernels();
KernelTable avx512_kernels();
/// Replaces the integer products of the AVX-512 table.
KernelTable with_vnni(KernelTable table);

}  // namespace hone::cpu
