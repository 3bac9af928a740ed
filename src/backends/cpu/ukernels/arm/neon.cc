// Plain Armv8, as in a Raspberry Pi 4.

#include "backends/cpu/ukernels/arm/neon_depthwise.h"
#include "backends/cpu/ukernels/arm/neon_elementwise.h"
#include "backends/cpu/ukernels/arm/neon_gemm.h"
#include "backends/cpu/ukernels/generic/make_table.h"

namespace hone::cpu {
namespace {

struct Local;
using V = Neon<Local>;
using I32 = V::I32;

struct FloatByLane : LaneProduct<V, FloatByLane> {
  using Vector = V::F32;

  template <int kLane, int kPart>
  static HONE_INLINE Vector add(Vector sum, I32 weights, I32 pixel) {
    asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum) : "w"(weights), "w"(pixel), "i"(kLane));
    return sum;
  }
};

/// The load takes the pairs of weights apart, into two registers. A 5 x 4 tile has 20 sums, 5 pixels and 4 weights.
struct Int16ByLane : LaneProduct<V, Int16ByLane> {
  using Vector = I32;
  static constexpr int kParts = 2;
  static constexpr int most_rows(int vectors) { return vectors < 3 ? 6 : 5; }

  static HONE_INLINE int16x4x2_t load_weights(const std::byte* from) {
    return vld2_s16(reinterpret_cast<const std::int16_t*>(from));
  }

  template <int kLane, int kPart>
  static HONE_INLINE I32 add(I32 sum, int16x4x2_t weights, I32 pixel) {
    asm volatile("smlal %0.4s, %1.4h, %2.h[%3]"
                 : "+w"(sum)
                 : "w"(weights.val[kPart]), "x"(pixel), "i"(2 * kLane + kPart));
    return sum;
  }
};

/// Shifts take the pairs of weights apart as they widen them. A 4 x 4 tile has 16 sums, 4 pixels and 6 weights.
struct WideningByLane : LaneProduct<V, WideningByLane> {
  using Vector = I32;
  static constexpr int kParts = 2;
  static constexpr int kWeightBytes = 8;
  static constexpr int most_rows(int /*vectors*/) { return 4; }

  static HONE_INLINE int16x4x2_t load_weights(const std::byte* from) {
    const auto pairs = load_here<int16x4_t, 8>(from);
    return {{vshr_n_s16(vshl_n_s16(pairs, 8), 8), vshr_n_s16(pairs, 8)}};
  }

  template <int kLane, int kPart>
  static HONE_INLINE I32 add(I32 sum, int16x4x2_t weights, I32 pixel) {
    return Int16ByLane::add<kLane, kPart>(sum, weights, pixel);
  }
};

/// Two lanes for each channel, which are added at the end.
template <class Vector, int kRows, int kVectors>
struct SplitSums {
  HONE_INLINE void start(const GemmCall& call) {
    HONE_UNROLL
    for (int half = 0; half < 2 * kVectors; ++half) {
      const auto starts = as<I32>(vmovl_u32(load<uint32x2_t>(call.starts + 8 * half)));
      HONE_UNROLL
      for (int row = 0; row < kRows; ++row) at[row][half] = starts;
    }
  }

  HONE_INLINE void write(const GemmCall& call, std::byte* line) const {
    const std::ptrdiff_t stride = call.output.stride;
    HONE_UNROLL
    for (int row = 0; row < kRows; ++row, line += stride) {
      HONE_UNROLL
      for (int vector = 0; vector < kVectors; ++vector)
        store(line + vector * V::kBytes, vpaddq_s32(at[row][2 * vector], at[row][2 * vector + 1]));
    }
  }

  I32 at[kRows][2 * kVectors];
};

/// SMULL makes eight products where SMLAL of int16 makes four, and the large cores run the SADALP that adds them up in
/// their other pipe. A 2 x 4 tile has 16 sums, 2 pixels, 4 weights and 5 products on their way.
struct BytesInPairs : BroadcastProduct<V, BytesInPairs> {
  using Vector = I32;
  static constexpr int kGroupsPerTurn = 4;
  static constexpr int most_rows(int vectors) { return vectors < 3 ? 4 : 2; }

  template <class Vector, int kRows, int kVectors>
  using Sums = SplitSums<Vector, kRows, kVectors>;

  static HONE_INLINE I32 load_weights(const std::byte* from) { return load_here<I32>(from); }

  template <int kGroups, int kRows, int kVectors>
  static HONE_INLINE void add_groups(SplitSums<I32, kRows, kVectors>& sums, const std::byte* const* starts,
                                     std::ptrdiff_t offset, const std::byte* from) {
    // The latency of SMULL.
    constexpr int kDelay = 4;
    constexpr int kPerVector = 2 * kRows;
    constexpr int kProducts = kGroups * kVectors * kPerVector;
    I32 pixels[kGroups][kRows];
    I32 products[kProducts];
    const auto broadcast = [&](int group) HONE_LAMBDA {
      HONE_UNROLL
      for (int row = 0; row < kRows; ++row) {
        asm volatile("ld1r {%0.4s}, %1"
                     : "=w"(pixels[group][row])
                     : "Q"(*reinterpret_cast<const std::byte(*)[4]>(starts[row] + offset + 4 * group)));
      }
    };
    const auto add = [&](int index) HONE_LAMBDA {
      I32& sum = sums.at[index % kPerVector / 2][index / kPerVector % kVectors * 2 + index % 2];
      asm volatile("sadalp %0.4s, %1.8h" : "+w"(sum) : "w"(products[index]));
    };
    stream_weights<BytesInPairs, kGroups * kVectors, 1>(
        from, [&]() HONE_LAMBDA { broadcast(0); },
        [&]<int kIndex>(I32 weights) HONE_LAMBDA {
          constexpr int kGroup = kIndex / kVectors;
          if constexpr (kIndex % kVectors == kVectors - 1 && kGroup + 1 < kGroups) broadcast(kGroup + 1);
          HONE_UNROLL
          for (int part = 0; part < kPerVector; ++part) {
            const int index = kIndex * kPerVector + part;
            const I32 pixel = pixels[kGroup][part / 2];
            if (part % 2 == 0) {  // NOLINT(bugprone-branch-clone): it does not read assembly.
              asm volatile("smull %0.8h, %1.8b, %2.8b" : "=w"(products[index]) : "w"(weights), "w"(pixel));
            } else {
              asm volatile("smull2 %0.8h, %1.16b, %2.16b" : "=w"(products[index]) : "w"(weights), "w"(pixel));
            }
            if (index >= kDelay) add(index - kDelay);
          }
        });
    HONE_UNROLL
    for (int index = greater(kProducts - kDelay, 0); index < kProducts; ++index) add(index);
  }
};

}  // namespace

void depthwise_int8_in_floats(const Int8DepthwiseCall& call) { Int8Depthwise<V>::run(call); }

KernelTable neon_kernels() {
  KernelTable table = make_table<V>("neon", {.lanes = V::kLanes,
                                             .panel_vectors = V::kPanelVectors,
                                             .gemm_float = {gemm<V, FloatByLane>},
                                             .gemm_int16 = {gemm<V, Int16ByLane>},
                                             .gemm_int16_by_int8 = {gemm<V, WideningByLane>},
                                             .gemm_int8 = {.run = gemm<V, BytesInPairs>, .speed = 1.8},
                                             .has_signed_pixels = true});
  table.requantize = requantize_octets<V>;
  table.depthwise_int8 = OctetDepthwise<V, PairedTaps<V>>::run;
  table.add_int8 = add_octets<V>;
  table.multiply_int8 = multiply_octets<V>;
  table.look_up_int8 = look_up_in_registers<V>;
  return table;
}

}  // namespace hone::cpu
