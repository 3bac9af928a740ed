// Armv8.6's product of matrices of bytes, as in the Cortex-A510 and A710.

#include "backends/cpu/ukernels/arm/neon_gemm.h"
#include "backends/cpu/ukernels/tables.h"

namespace hone::cpu {
namespace {

struct Local;
using V = Neon<Local>;

struct ByteSquares : SquareProduct<V, ByteSquares> {
  using Vector = V::I32;

  static HONE_INLINE Vector add(Vector sum, Vector pixels, Vector weights) {
    asm volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(pixels), "w"(weights));
    return sum;
  }
};

}  // namespace

void add_neon_i8mm(KernelTable& table) {
  table.gemm_int8 = ByteSquares::entry();
  table.gemm_int8.speed = 7;
}

}  // namespace hone::cpu
