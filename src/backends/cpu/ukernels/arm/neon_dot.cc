// Armv8.2's dot product of bytes, as in the Cortex-A55 and A76.

#include "backends/cpu/ukernels/arm/neon_depthwise.h"
#include "backends/cpu/ukernels/arm/neon_gemm.h"
#include "backends/cpu/ukernels/generic/block_products.h"
#include "backends/cpu/ukernels/tables.h"

namespace hone::cpu {
namespace {

struct Local;
using V = Neon<Local>;

struct NeonDot : V {
  static HONE_INLINE I32 dot_int8(I32 sum, I32 a, I32 b) {
    asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
    return sum;
  }
};

struct BytesByLane : LaneProduct<V, BytesByLane> {
  using Vector = V::I32;

  template <int kLane, int kPart>
  static HONE_INLINE Vector add(Vector sum, Vector weights, Vector pixel) {
    asm volatile("sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sum) : "w"(weights), "w"(pixel), "i"(kLane));
    return sum;
  }
};

/// Four rows of a column are interleaved, so that a lane has one channel's bytes. The weights of missing rows are 0.
struct DottedTaps {
  static constexpr int kLeastWeight = -128;

  template <int kTaps>
  struct Column {
    int16x8_t quads[(kTaps + 3) / 4][2];
  };

  static HONE_INLINE int16x8_t interleave(int8x8_t a, int8x8_t b) {
    int16x8_t pairs;
    asm("zip1 %0.16b, %1.16b, %2.16b" : "=w"(pairs) : "w"(a), "w"(b));
    return pairs;
  }

  template <int kTaps>
  static HONE_INLINE Column<kTaps> arrange(const int8x8_t (&taps)[kTaps], int8x8_t missing) {
    const auto row = [&](int tap) HONE_LAMBDA { return tap < kTaps ? taps[tap] : missing; };
    Column<kTaps> column;
    HONE_UNROLL
    for (int tap = 0; tap < kTaps; tap += 4) {
      const int16x8_t upper = interleave(row(tap), row(tap + 1));
      const int16x8_t lower = interleave(row(tap + 2), row(tap + 3));
      column.quads[tap / 4][0] = vzip1q_s16(upper, lower);
      column.quads[tap / 4][1] = vzip2q_s16(upper, lower);
    }
    return column;
  }

  template <int kTaps>
  static HONE_INLINE Column<kTaps> arrange(const int8x8_t (&taps)[kTaps]) {
    return arrange(taps, taps[kTaps - 1]);
  }

  template <int kTaps>
  static HONE_INLINE Column<kTaps> arrange_weights(const int16x8_t (&taps)[kTaps]) {
    return arrange(PairedTaps<V>::arrange_weights(taps).taps, int8x8_t{});
  }

  template <int kTaps>
  static HONE_INLINE void add(V::I32* sums, const Column<kTaps>& inputs, const Column<kTaps>& weights) {
    HONE_UNROLL
    for (int index = 0; index < (kTaps + 3) / 4 * 2; ++index) {
      asm("sdot %0.4s, %1.16b, %2.16b"
          : "+w"(sums[index % 2])
          : "w"(inputs.quads[index / 2][index % 2]), "w"(weights.quads[index / 2][index % 2]));
    }
  }
};

}  // namespace

void add_neon_dot(KernelTable& table) {
  table.gemm_int8 = {.run = gemm<V, BytesByLane>, .speed = 6};
  table.depthwise_int8 = OctetDepthwise<V, DottedTaps>::run;
  set_coded_products<NeonDot, ByteDots<NeonDot, 128>::For>(table.blockwise);
}

}  // namespace hone::cpu
