#include "backends/cpu/ukernels/x86/avx2.h"

#include "backends/cpu/ukernels/generic/int16_attention.h"
#include "backends/cpu/ukernels/generic/make_table.h"

namespace hone::cpu {
namespace {
struct Local;
}  // namespace

KernelTable avx2_kernels() {
  KernelTable table = make_table<Avx2<Local>>("avx2", make_matrix_kernels<Avx2<Local>>());
  table.attention.int16 = Int16Attention<Avx2<Local>>::table();
  return table;
}

}  // namespace hone::cpu
