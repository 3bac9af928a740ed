// AVX2 with FMA: 16 registers of 8 lanes. A 6 x 2 tile has 12 sums, 2 weights, a pixel and a product.
//
// Integers are multiplied as int16, since VPMADDUBSW saturates; bounded.h uses it where it cannot.
#pragma once

#include <immintrin.h>

#include "backends/cpu/ukernels/generic/vector.h"

namespace hone::cpu {

/// `Local` is a type of the including file's unnamed namespace, which keeps these functions to that file.
template <class Local>
struct Avx2 : Vectors<32> {
  static constexpr int kPanelVectors = 2;
  static constexpr int kTileRows[] = {8, 6};
  static constexpr bool kHasShuffles = true;

  template <class T>
  static HONE_INLINE __m256i raw(T value) {
    return as<__m256i>(value);
  }

  template <class T>
  static HONE_INLINE T in_register(T value) {
    asm("" : "+x"(value));
    return value;
  }

  static HONE_INLINE F32 multiply_add(F32 a, F32 b, F32 sum) { return _mm256_fmadd_ps(a, b, sum); }
  static HONE_INLINE F32 min(F32 a, F32 b) { return _mm256_min_ps(a, b); }
  static HONE_INLINE F32 max(F32 a, F32 b) { return _mm256_max_ps(a, b); }

  static HONE_INLINE F32 load_first(const void* from, int count) {
    return _mm256_maskload_ps(static_cast<const float*>(from), raw(I32{0, 1, 2, 3, 4, 5, 6, 7} < count));
  }
  /// The masked store takes tens of cycles on AMD's cores.
  static HONE_INLINE void store_first(void* to, F32 value, int count) { store_bytes(to, value, 4 * count); }

  // Given intrinsics, GCC moves a tile's sums between registers and spills one, which halves the speed.
  static HONE_INLINE F32 dot_float(F32 sum, F32 a, F32 b) {
    asm("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
  }
  static HONE_INLINE I32 dot_int16(I32 sum, I32 a, I32 b) {
    I32 product;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sum), "=&x"(product) : "x"(a), "x"(b));
    return sum;
  }
  /// For a row of a tile. With the products before the additions, Zen 3 is 4% faster.
  static HONE_INLINE void dot_int16_twice(I32* sums, I32 a, const I32* b) {
    I32 product;
    asm("vpmaddwd %4, %2, %3\n\tvpmaddwd %5, %2, %2\n\tvpaddd %3, %0, %0\n\tvpaddd %2, %1, %1"
        : "+x"(sums[0]), "+x"(sums[1]), "+&x"(a), "=&x"(product)
        : "x"(b[0]), "x"(b[1]));
  }

  static HONE_INLINE I32 multiply_int16(I32 a, I32 b) { return as<I32>(_mm256_madd_epi16(raw(a), raw(b))); }

  /// Unsigned bytes times signed ones, added in pairs with saturation.
  static HONE_INLINE I16 multiply_pairs(I8 a, I8 b) { return as<I16>(_mm256_maddubs_epi16(raw(a), raw(b))); }
  /// For a row of a tile whose sums have 16 bits.
  static HONE_INLINE void add_pairs_twice(I32* sums, const I32* a, I32 b) {
    I32 product;
    asm("vpmaddubsw %2, %4, %3\n\tvpmaddubsw %2, %5, %2\n\tvpaddw %3, %0, %0\n\tvpaddw %2, %1, %1"
        : "+x"(sums[0]), "+x"(sums[1]), "+&x"(b), "=&x"(product)
        : "x"(a[0]), "x"(a[1]));
  }
  static HONE_INLINE I32 dot_pairs(I32 sum, I32 a, I32 b, I16 ones) {
    I32 product;
    asm volatile("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
                 : "+x"(sum), "=&x"(product)
                 : "x"(a), "x"(b), "x"(ones));
    return sum;
  }
  /// Adds the pairs of `a` and `b` to those of `c` and `d` in 16 bits. The ones come from memory, since every register
  /// is taken.
  static HONE_INLINE I32 dot_quads(I32 sum, I32 a, I32 b, I32 c, I32 d, const I16& ones) {
    I32 product;
    I32 other;
    asm volatile(
        "vpmaddubsw %5, %3, %1\n\tvpmaddubsw %6, %4, %2\n\tvpaddw %2, %1, %1\n\t"
        "vpmaddwd %7, %1, %1\n\tvpaddd %1, %0, %0"
        : "+x"(sum), "=&x"(product), "=x"(other)
        : "x"(a), "x"(c), "x"(b), "x"(d), "m"(ones));
    return sum;
  }
  static HONE_INLINE std::uint64_t sign_bits(I8 bytes) {
    return static_cast<std::uint32_t>(_mm256_movemask_epi8(raw(bytes)));
  }

  static HONE_INLINE U64 multiply_low_words(I32 a, I32 b) { return as<U64>(_mm256_mul_epi32(raw(a), raw(b))); }
  static HONE_INLINE I32 high_words(U64 even, U64 odd) {
    return as<I32>(_mm256_blend_epi32(raw(even >> 32), raw(odd), 0xAA));
  }

  static HONE_INLINE I16 widen(HalfI8 bytes) { return as<I16>(_mm256_cvtepi8_epi16(as<__m128i>(bytes))); }
  static HONE_INLINE I32 widen(QuarterI8 bytes) {
    return as<I32>(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(as<std::int64_t>(bytes))));
  }

  static HONE_INLINE F32 from_float16(HalfI16 halves) { return _mm256_cvtph_ps(as<__m128i>(halves)); }
  static HONE_INLINE auto to_float16(F32 values) { return _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT); }

  static HONE_INLINE I8 narrow(I32 a, I32 b, I32 c, I32 d) {
    const __m256i packed = _mm256_packs_epi16(_mm256_packs_epi32(raw(a), raw(b)), _mm256_packs_epi32(raw(c), raw(d)));
    return as<I8>(_mm256_permutevar8x32_epi32(packed, raw(I32{0, 4, 1, 5, 2, 6, 3, 7})));
  }

  /// Within each 16 bytes.
  static HONE_INLINE I8 shuffle_bytes(I8 bytes, I8 index) {
    return as<I8>(_mm256_shuffle_epi8(raw(bytes), raw(index)));
  }
  static HONE_INLINE I8 shuffle_row(const std::uint8_t* row, I8 index) {
    return shuffle_bytes(as<I8>(_mm256_broadcastsi128_si256(load<__m128i>(row))), index);
  }
};

}  // namespace hone::cpu
