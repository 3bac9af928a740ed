// Armv8.6's product of matrices of bfloat16.

#include "backends/cpu/ukernels/arm/neon_gemm.h"
#include "backends/cpu/ukernels/generic/bfloat16.h"
#include "backends/cpu/ukernels/tables.h"

namespace hone::cpu {
namespace {

struct Local;
using V = Neon<Local>;

struct Rounder : V {
  static HONE_INLINE HalfI8 to_bfloat16(F32 floats) {
    HalfI8 halves;
    asm("bfcvtn %0.4h, %1.4s" : "=w"(halves) : "w"(floats));
    return halves;
  }
};

struct BFloat16Squares : SquareProduct<V, BFloat16Squares> {
  using Vector = V::F32;

  static HONE_INLINE Vector add(Vector sum, V::I32 pixels, V::I32 weights) {
    asm volatile("bfmmla %0.4s, %1.8h, %2.8h" : "+w"(sum) : "w"(pixels), "w"(weights));
    return sum;
  }
};

}  // namespace

void add_neon_bf16(KernelTable& table) {
  table.gemm_bfloat16 = BFloat16Squares::entry();
  table.floats_to_bfloat16 = floats_to_bfloat16<Rounder>;
}

}  // namespace hone::cpu
