// The AVX-512 kernels, compiled against a scalar model of their instructions, so that any processor can test them.
#pragma once

#include "backends/cpu/ukernels/kernel_table.h"

namespace hone::cpu {

KernelTable modelled_avx512_kernels();
/// With VBMI and BF16.
KernelTable modelled_avx512_vnni_kernels();
KernelTable modelled_amx_kernels();

}  // namespace hone::cpu
