#include <immintrin.h>

#include "backends/cpu/ukernels/x86/avx512.h"

namespace hone::cpu {
namespace {
struct Local;
}  // namespace

void add_avx512_bf16(KernelTable& table) { Avx512BFloat16<Local>::extend(table); }

}  // namespace hone::cpu
