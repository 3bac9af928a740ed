#include <immintrin.h>

#include "backends/cpu/isa/avx512.h"

namespace hone::cpu {
namespace {
struct Local;
}  // namespace

KernelTable avx512_kernels() { return make_table<Avx512<Local>>("avx512"); }

}  // namespace hone::cpu
