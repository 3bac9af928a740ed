#include <immintrin.h>

#include "backends/cpu/ukernels/x86/avx512.h"

namespace hone::cpu {
namespace {
struct Local;
}  // namespace

KernelTable avx512_kernels() { return make_table<Avx512<Local>>("avx512", make_matrix_kernels<Avx512<Local>>()); }

void add_avx512_shared_panels(KernelTable& table) { share_panels_with_gemm<Avx512<Local>>(table.sparse); }

}  // namespace hone::cpu
