// WebAssembly's 128-bit SIMD, which has no fused multiply-add. The operations are those that portable.cc defines. The
// tiles fit the 16 registers of x86, less those that an engine keeps for itself.

#include <wasm_simd128.h>

#include "backends/cpu/ukernels/generic/make_table.h"

namespace hone::cpu {
namespace {

struct Simd128 : Vectors<16> {
  static constexpr int kPanelVectors = 2;
  static constexpr int kTileRows[] = {6, 4};
  static constexpr bool kHasShuffles = true;

  template <class T>
  static HONE_INLINE v128_t raw(T value) {
    return as<v128_t>(value);
  }

  template <class T>
  static HONE_INLINE T in_register(T value) {
    return value;
  }

  static HONE_INLINE F32 multiply_add(F32 a, F32 b, F32 sum) { return a * b + sum; }
  /// These are one instruction on x86, unlike those that pass NaN on.
  static HONE_INLINE F32 min(F32 a, F32 b) { return as<F32>(wasm_f32x4_pmin(raw(b), raw(a))); }
  static HONE_INLINE F32 max(F32 a, F32 b) { return as<F32>(wasm_f32x4_pmax(raw(b), raw(a))); }

  static HONE_INLINE F32 load_first(const void* from, int count) {
    const auto* floats = static_cast<const std::byte*>(from);
    if (count < 2) return count == 1 ? as<F32>(wasm_v128_load32_zero(from)) : F32{};
    const v128_t two = wasm_v128_load64_zero(from);
    return as<F32>(count == 2 ? two : wasm_v128_load32_lane(floats + 8, two, 2));
  }
  static HONE_INLINE void store_first(void* to, F32 value, int count) {
    if (count == 1) wasm_v128_store32_lane(to, raw(value), 0);
    if (count > 1) wasm_v128_store64_lane(to, raw(value), 0);
    if (count > 2) wasm_v128_store32_lane(static_cast<std::byte*>(to) + 8, raw(value), 2);
  }

  static HONE_INLINE F32 dot_float(F32 sum, F32 a, F32 b) { return multiply_add(a, b, sum); }
  static HONE_INLINE I32 multiply_int16(I32 a, I32 b) { return as<I32>(wasm_i32x4_dot_i16x8(raw(a), raw(b))); }
  static HONE_INLINE I32 dot_int16(I32 sum, I32 a, I32 b) {
    return as<I32>(as<U32>(sum) + as<U32>(multiply_int16(a, b)));
  }

  static HONE_INLINE U64 multiply_low_words(I32 a, I32 b) {
    const auto even = [](I32 value) { return raw(__builtin_shufflevector(value, value, 0, 2, 0, 2)); };
    return as<U64>(wasm_i64x2_extmul_low_i32x4(even(a), even(b)));
  }
  static HONE_INLINE I32 high_words(U64 even, U64 odd) {
    return __builtin_shufflevector(as<I32>(even), as<I32>(odd), 1, 5, 3, 7);
  }

  static HONE_INLINE I16 widen(HalfI8 bytes) {
    return as<I16>(wasm_i16x8_extend_low_i8x16(wasm_i64x2_splat(as<std::int64_t>(bytes))));
  }
  static HONE_INLINE I32 widen(QuarterI8 bytes) {
    return as<I32>(wasm_i32x4_extend_low_i16x8(wasm_i16x8_extend_low_i8x16(wasm_i32x4_splat(as<std::int32_t>(bytes)))));
  }

  static HONE_INLINE I8 narrow(I32 a, I32 b, I32 c, I32 d) {
    return as<I8>(
        wasm_i8x16_narrow_i16x8(wasm_i16x8_narrow_i32x4(raw(a), raw(b)), wasm_i16x8_narrow_i32x4(raw(c), raw(d))));
  }

  /// A swizzle gives 0 for every index past 15.
  static HONE_INLINE I8 shuffle_row(const std::uint8_t* row, I8 index) {
    return as<I8>(wasm_i8x16_swizzle(wasm_v128_load(row), raw(as<U8>(index) & 0x8F)));
  }
};

}  // namespace

KernelTable simd128_kernels() { return make_table<Simd128>("simd128", make_matrix_kernels<Simd128>()); }

}  // namespace hone::cpu
