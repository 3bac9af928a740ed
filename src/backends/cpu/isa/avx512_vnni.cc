#include <immintrin.h>

#include "backends/cpu/isa/avx512.h"

namespace hone::cpu {
namespace {
struct Local;
}  // namespace

KernelTable with_vnni(KernelTable table) { return Avx512Vnni<Local>::extend(table); }

}  // namespace hone::cpu
