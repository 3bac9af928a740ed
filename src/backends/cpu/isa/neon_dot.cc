// Armv8.2's dot product of bytes, as in the Cortex-A55 and A76.

#include "backends/cpu/isa/neon_gemm.h"
#include "backends/cpu/isa/tables.h"

namespace hone::cpu {
namespace {

struct Local;
using V = Neon<Local>;

struct BytesByLane : LaneProduct<V, BytesByLane> {
  using Vector = V::I32;

  template <int kLane, int kPart>
  static HONE_INLINE Vector add(Vector sum, Vector weights, Vector pixel) {
    asm volatile("sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sum) : "w"(weights), "w"(pixel), "i"(kLane));
    return sum;
  }
};

}  // namespace

void add_neon_dot(KernelTable& table) { table.gemm_bytes = {gemm<V, BytesByLane>}; }

}  // namespace hone::cpu
