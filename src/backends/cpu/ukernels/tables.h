// The table of each instruction set, and the extensions that replace some of its entries. Each may be called only if
// the processor has its instructions.
#pragma once

#include "backends/cpu/ukernels/kernel_table.h"

namespace hone::cpu {

KernelTable portable_kernels();

KernelTable avx2_kernels();
void add_avx_vnni(KernelTable& table);

KernelTable avx512_kernels();
void add_avx512_shared_panels(KernelTable& table);
void add_avx512_pairs(KernelTable& table);
void add_avx512_vnni(KernelTable& table);
void add_avx512_vbmi(KernelTable& table);
void add_avx512_bf16(KernelTable& table);
/// Needs AVX-512 with VNNI and BF16, whose products take what is too small for a tile.
void add_amx(KernelTable& table);

KernelTable neon_kernels();
void add_neon_dot(KernelTable& table);
void add_neon_i8mm(KernelTable& table);
void add_neon_bf16(KernelTable& table);

KernelTable simd128_kernels();

}  // namespace hone::cpu
