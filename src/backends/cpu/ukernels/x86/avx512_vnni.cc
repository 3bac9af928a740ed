#include <immintrin.h>

#include "backends/cpu/ukernels/x86/avx512.h"

namespace hone::cpu {
namespace {
struct Local;
}  // namespace

void add_avx512_vnni(KernelTable& table) { Avx512Vnni<Local>::extend(table); }

}  // namespace hone::cpu
