// 64-bit Arm: 32 registers of 4 lanes. The operations are those of plain Armv8, and portable.cc defines them.
#pragma once

#include <arm_neon.h>

#include "backends/cpu/ukernels/generic/vector.h"

namespace hone::cpu {

/// `Local` is a type of the including file's unnamed namespace, which keeps these functions to that file.
template <class Local>
struct Neon : Vectors<16> {
  static constexpr int kPanelVectors = 4;
  static constexpr int kTileRows[kPanelVectors] = {8, 8, 6, 6};
  static constexpr bool kHasShuffles = false;

  template <class T>
  static HONE_INLINE T in_register(T value) {
    asm("" : "+w"(value));
    return value;
  }

  static HONE_INLINE F32 multiply_add(F32 a, F32 b, F32 sum) { return vfmaq_f32(sum, a, b); }
  static HONE_INLINE F32 min(F32 a, F32 b) { return lesser(a, b); }
  static HONE_INLINE F32 max(F32 a, F32 b) { return greater(a, b); }

  static HONE_INLINE F32 load_first(const void* from, int count) {
    const auto* floats = static_cast<const float*>(from);
    F32 value{};
    if (count > 0) value = vld1q_lane_f32(floats, value, 0);
    if (count > 1) value = vld1q_lane_f32(floats + 1, value, 1);
    return count > 2 ? F32(vld1q_lane_f32(floats + 2, value, 2)) : value;
  }
  static HONE_INLINE void store_first(void* to, F32 value, int count) {
    auto* floats = static_cast<float*>(to);
    if (count > 0) vst1q_lane_f32(floats, value, 0);
    if (count > 1) vst1q_lane_f32(floats + 1, value, 1);
    if (count > 2) vst1q_lane_f32(floats + 2, value, 2);
  }

  static HONE_INLINE F32 dot_float(F32 sum, F32 a, F32 b) {
    asm("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(a), "w"(b));
    return sum;
  }
  static HONE_INLINE I32 dot_int16(I32 sum, I32 a, I32 b) {
    return vmlal_s16(vmlal_s16(sum, vmovn_s32(a), vmovn_s32(b)), vshrn_n_s32(a, 16), vshrn_n_s32(b, 16));
  }

  static HONE_INLINE U64 multiply_low_words(I32 a, I32 b) {
    return as<U64>(vmull_s32(vmovn_s64(as<int64x2_t>(a)), vmovn_s64(as<int64x2_t>(b))));
  }
  static HONE_INLINE I32 high_words(U64 even, U64 odd) { return vtrn2q_s32(as<I32>(even), as<I32>(odd)); }

  static HONE_INLINE I16 widen(HalfI8 bytes) { return vmovl_s8(as<int8x8_t>(bytes)); }
  static HONE_INLINE I32 widen(QuarterI8 bytes) {
    return vmovl_s16(vget_low_s16(vmovl_s8(as<int8x8_t>(vdup_n_s32(as<std::int32_t>(bytes))))));
  }

  static HONE_INLINE F32 from_float16(HalfI16 halves) { return vcvt_f32_f16(as<float16x4_t>(halves)); }
  static HONE_INLINE auto to_float16(F32 values) { return vcvt_f16_f32(values); }

  static HONE_INLINE I16 narrow_to_int16(I32 a, I32 b) { return vqmovn_high_s32(vqmovn_s32(a), b); }
  static HONE_INLINE I8 narrow(I32 a, I32 b, I32 c, I32 d) {
    return as<I8>(vqmovn_high_s16(vqmovn_s16(narrow_to_int16(a, b)), narrow_to_int16(c, d)));
  }
};

/// FMIN and FMAX give NaN if either operand is, which min() and max() must not, but which suits a clamp.
template <class Local>
struct Clamp<Neon<Local>> {
  using F32 = Vectors<16>::F32;

  HONE_INLINE explicit Clamp(FloatClamp bounds) : low(splat<F32>(bounds.low)), high(splat<F32>(bounds.high)) {}
  HONE_INLINE F32 operator()(F32 value) const { return vminq_f32(high, vmaxq_f32(low, value)); }

  F32 low;
  F32 high;
};

}  // namespace hone::cpu
