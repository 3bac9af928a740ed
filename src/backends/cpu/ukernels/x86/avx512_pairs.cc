#include <immintrin.h>

#include "backends/cpu/ukernels/generic/paired.h"
#include "backends/cpu/ukernels/generic/paired_int16.h"
#include "backends/cpu/ukernels/x86/avx512.h"

namespace hone::cpu {
namespace {
struct Local;
}  // namespace

void add_avx512_pairs(KernelTable& table) {
  table.paired = {PairedProduct<Avx512<Local>>::balance, PairedProduct<Avx512<Local>>::multiply};
  table.gemm_small_int16 = PairedInt16Product<Avx512Vnni<Local>>::multiply;
}

}  // namespace hone::cpu
