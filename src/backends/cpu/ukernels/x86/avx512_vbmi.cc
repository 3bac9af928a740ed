#include <immintrin.h>

#include "backends/cpu/ukernels/x86/avx512.h"

namespace hone::cpu {
namespace {
struct Local;
}  // namespace

void add_avx512_vbmi(KernelTable& table) { Avx512Vbmi<Local>::extend(table); }

}  // namespace hone::cpu
