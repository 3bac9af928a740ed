#include <immintrin.h>

#include "backends/cpu/ukernels/x86/avx512.h"

namespace hone::cpu {
namespace {
struct Local;
}  // namespace

KernelTable avx512_kernels() { return make_table<Avx512<Local>>("avx512", make_matrix_kernels<Avx512<Local>>()); }

}  // namespace hone::cpu
