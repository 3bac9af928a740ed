// AVX-512 (F, BW, DQ, VL): 32 registers of 16 lanes. A 6 x 4 tile has 24 sums, 4 weights, a pixel and a product.
// Narrower tiles stop at 8 pixels, since each needs a general register.
//
// The including file supplies the intrinsics, so that tests can put a scalar model of them in their place.
#pragma once

#include "backends/cpu/ukernels/generic/bfloat16.h"
#include "backends/cpu/ukernels/generic/depthwise_quads.h"
#include "backends/cpu/ukernels/generic/gemm_to_floats.h"
#include "backends/cpu/ukernels/generic/gemm_to_int8.h"
#include "backends/cpu/ukernels/generic/int16_attention.h"
#include "backends/cpu/ukernels/generic/make_table.h"

namespace hone::cpu {

/// `Local` is a type of the including file's unnamed namespace, which keeps these functions to that file.
template <class Local>
struct Avx512 : Vectors<64> {
  static constexpr int kPanelVectors = 4;
  static constexpr int kTileRows[kPanelVectors] = {8, 8, 8, 6};
  static constexpr bool kHasShuffles = true;

  template <class T>
  static HONE_INLINE __m512i raw(T value) {
    return as<__m512i>(value);
  }

  template <class T>
  static HONE_INLINE T in_register(T value) {
#ifdef __AVX512F__
    asm("" : "+v"(value));
#endif
    return value;
  }

  static HONE_INLINE F32 multiply_add(F32 a, F32 b, F32 sum) { return _mm512_fmadd_ps(a, b, sum); }
  static HONE_INLINE F32 min(F32 a, F32 b) { return _mm512_min_ps(a, b); }
  static HONE_INLINE F32 max(F32 a, F32 b) { return _mm512_max_ps(a, b); }

  static HONE_INLINE __mmask16 first(int count) { return static_cast<__mmask16>((1U << count) - 1); }
  static HONE_INLINE F32 load_first(const void* from, int count) { return _mm512_maskz_loadu_ps(first(count), from); }
  static HONE_INLINE void store_first(void* to, F32 value, int count) {
    _mm512_mask_storeu_ps(to, first(count), value);
  }

  static HONE_INLINE F32 dot_float(F32 sum, F32 a, F32 b) { return in_register(multiply_add(a, b, sum)); }
  /// The same where every register is taken: left to choose the instruction's form, GCC moves and spills the sums.
  static HONE_INLINE void add_product(F32& sum, F32 a, F32 b) {
#ifdef __AVX512F__
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#else
    sum = multiply_add(a, b, sum);
#endif
  }
  /// Adds (a + b) (c + d).
  static HONE_INLINE void add_pair(F32& sum, F32 a, F32 b, F32 c, F32 d) {
#ifdef __AVX512F__
    F32 left;
    F32 right;
    asm volatile("vaddps %4, %3, %1; vaddps %6, %5, %2; vfmadd231ps %2, %1, %0"
                 : "+v"(sum), "=&v"(left), "=v"(right)
                 : "v"(a), "v"(b), "v"(c), "v"(d));
#else
    sum = multiply_add(a + b, c + d, sum);
#endif
  }
  /// At least one. As a loop that GCC could see, it would make it copy the sums around it.
  static HONE_INLINE void prefetch_places(const std::byte*& next, std::size_t step, std::size_t places) {
    asm volatile("1: prefetcht1 (%0); add %2, %0; dec %1; jnz 1b" : "+&r"(next), "+&r"(places) : "r"(step) : "cc");
  }
  static HONE_INLINE I32 dot_int16(I32 sum, I32 a, I32 b) {
    return in_register(as<I32>(as<U32>(sum) + as<U32>(_mm512_madd_epi16(raw(a), raw(b)))));
  }

  static HONE_INLINE I32 multiply_int16(I32 a, I32 b) { return as<I32>(_mm512_madd_epi16(raw(a), raw(b))); }

  static HONE_INLINE I16 multiply_pairs(I8 a, I8 b) { return as<I16>(_mm512_maddubs_epi16(raw(a), raw(b))); }
  static HONE_INLINE I32 dot_pairs(I32 sum, I32 a, I32 b, I16 ones) {
    return dot_int16(sum, as<I32>(multiply_pairs(as<I8>(a), as<I8>(b))), as<I32>(ones));
  }
  static HONE_INLINE I32 dot_quads(I32 sum, I32 a, I32 b, I32 c, I32 d, const I16& ones) {
    const U16 quads = as<U16>(multiply_pairs(as<I8>(a), as<I8>(b))) + as<U16>(multiply_pairs(as<I8>(c), as<I8>(d)));
    return dot_int16(sum, as<I32>(quads), as<I32>(ones));
  }
  static HONE_INLINE std::uint64_t sign_bits(I8 bytes) { return _mm512_movepi8_mask(raw(bytes)); }

  static HONE_INLINE U64 multiply_low_words(I32 a, I32 b) { return as<U64>(_mm512_mul_epi32(raw(a), raw(b))); }
  static HONE_INLINE I32 high_words(U64 even, U64 odd) {
    return __builtin_shufflevector(as<I32>(even), as<I32>(odd), 1, 17, 3, 19, 5, 21, 7, 23, 9, 25, 11, 27, 13, 29, 15,
                                   31);
  }

  static HONE_INLINE I16 widen(HalfI8 bytes) { return as<I16>(_mm512_cvtepi8_epi16(as<__m256i>(bytes))); }
  static HONE_INLINE I32 widen(QuarterI8 bytes) { return as<I32>(_mm512_cvtepi8_epi32(as<__m128i>(bytes))); }

#ifdef __AVX512F__
  static HONE_INLINE F32 from_float16(HalfI16 halves) { return _mm512_cvtph_ps(as<__m256i>(halves)); }
  static HONE_INLINE auto to_float16(F32 values) { return _mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT); }
#endif

  /// Packing works within each 128 bits, and leaves there four bytes of each of the four.
  static HONE_INLINE I8 narrow(I32 a, I32 b, I32 c, I32 d) {
    const auto packed =
        as<I32>(_mm512_packs_epi16(_mm512_packs_epi32(raw(a), raw(b)), _mm512_packs_epi32(raw(c), raw(d))));
    return as<I8>(__builtin_shufflevector(packed, packed, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
  }

  /// As narrow(), of the upper 16 bits of each lane.
  static HONE_INLINE I8 narrow_high_words(I32 a, I32 b, I32 c, I32 d) {
    constexpr I16 kOdd = {1,  3,  5,  7,  9,  11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31,
                          33, 35, 37, 39, 41, 43, 45, 47, 49, 51, 53, 55, 57, 59, 61, 63};
    const auto packed = as<U64>(_mm512_packs_epi16(_mm512_permutex2var_epi16(raw(a), raw(kOdd), raw(b)),
                                                   _mm512_permutex2var_epi16(raw(c), raw(kOdd), raw(d))));
    return as<I8>(__builtin_shufflevector(packed, packed, 0, 2, 4, 6, 1, 3, 5, 7));
  }

  static HONE_INLINE F32 subtract_where_below(F32 value, F32 bound, F32 amount) {
    return _mm512_mask_sub_ps(value, _mm512_cmplt_ps_mask(value, bound), value, amount);
  }

  /// Among 32.
  static HONE_INLINE F32 look_up_floats(const float* table, I32 index) {
    return _mm512_permutex2var_ps(load<F32>(table), raw(index), load<F32>(table + kLanes));
  }

  static HONE_INLINE I8 shuffle_bytes(I8 bytes, I8 index) {
    return as<I8>(_mm512_shuffle_epi8(raw(bytes), raw(index)));
  }
  static HONE_INLINE I8 shuffle_row(const std::uint8_t* row, I8 index) {
    return shuffle_bytes(as<I8>(_mm512_broadcast_i32x4(load<__m128i>(row))), index);
  }
};

template <class Local>
struct Avx512Vnni : Avx512<Local> {
  using I32 = typename Vectors<64>::I32;
  using Avx512<Local>::raw;
  using Avx512<Local>::in_register;

  static HONE_INLINE I32 dot_int16(I32 sum, I32 a, I32 b) {
    return in_register(as<I32>(_mm512_dpwssd_epi32(raw(sum), raw(a), raw(b))));
  }
  /// Adds to each lane the products of its four unsigned bytes of `a` and signed bytes of `b`, wrapping.
  static HONE_INLINE I32 dot_int8(I32 sum, I32 a, I32 b) {
    return in_register(as<I32>(_mm512_dpbusd_epi32(raw(sum), raw(a), raw(b))));
  }

  /// As add_product() and add_pair(), with sums of int16 that must not overflow.
  static HONE_INLINE void add_int16_product(I32& sum, I32 a, I32 b) {
#ifdef __AVX512F__
    asm volatile("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#else
    sum = dot_int16(sum, a, b);
#endif
  }
  static HONE_INLINE void add_int16_pair(I32& sum, I32 a, I32 b, I32 c, I32 d) {
#ifdef __AVX512F__
    I32 left;
    I32 right;
    asm volatile("vpaddw %4, %3, %1; vpaddw %6, %5, %2; vpdpwssd %2, %1, %0"
                 : "+v"(sum), "=&v"(left), "=v"(right)
                 : "v"(a), "v"(b), "v"(c), "v"(d));
#else
    using U16 = typename Vectors<64>::U16;
    sum = dot_int16(sum, as<I32>(as<U16>(a) + as<U16>(b)), as<I32>(as<U16>(c) + as<U16>(d)));
#endif
  }

  /// Moves each lane up by a byte, and puts one of `bytes`, XOR `flip`, at its bottom.
  static HONE_INLINE I32 push_bytes(I32 lanes, typename Vectors<64>::QuarterI8 bytes, I32 flip) {
    constexpr int kXorOfThree = 0x96;
    const auto moved = as<typename Vectors<64>::U32>(lanes) << 8;
    return as<I32>(
        _mm512_ternarylogic_epi32(raw(moved), _mm512_cvtepu8_epi32(as<__m128i>(bytes)), raw(flip), kXorOfThree));
  }

  static void extend(KernelTable& table) {
    // Even as int16, the dot product is quicker.
    table.bounded_unsigned = table.bounded_signed = {};
    table.gemm_to_int8 = gemm<Avx512Vnni, RequantizedProduct<Avx512Vnni>>;
    table.sum_windows = sum_windows<Avx512Vnni>;
    table.gemm_to_floats = gemm<Avx512Vnni, RescaledProduct<Avx512Vnni>>;
    table.multiply_nibbles[1] = multiply_nibbles<Avx512Vnni, NibblesAsBytes<Avx512Vnni>>;
    table.nibble_bytes = RowForm::kUnsigned;
    table.depthwise_quads = QuadDepthwise<Avx512Vnni>::run;
    table.gemm_int16 = {gemm<Avx512Vnni, Int16Product<Avx512Vnni>>};
    table.gemm_int8 = {gemm<Avx512Vnni, ByteProduct<Avx512Vnni>>};
    table.attention.int16 = Int16Attention<Avx512Vnni>::table();
    set_coded_products<Avx512Vnni, ByteDots<Avx512Vnni>::template For>(table.blockwise);
  }
};

template <class Local>
struct Avx512BFloat16 : Avx512<Local> {
  using F32 = typename Vectors<64>::F32;

  /// Adds to each lane the products of the two bfloat16 in it.
  static HONE_INLINE F32 dot_bfloat16(F32 sum, F32 a, F32 b) {
    return Avx512<Local>::in_register(_mm512_dpbf16_ps(sum, as<__m512bh>(a), as<__m512bh>(b)));
  }
  static HONE_INLINE auto to_bfloat16(F32 floats) { return _mm512_cvtneps_pbh(floats); }

  static void extend(KernelTable& table) {
    table.gemm_bfloat16 = {gemm<Avx512BFloat16, BFloat16Product<Avx512BFloat16>>};
    table.floats_to_bfloat16 = floats_to_bfloat16<Avx512BFloat16>;
  }
};

/// One permutation looks up 128 bytes, so the table stays in four registers.
template <class Local>
struct Avx512Vbmi : Avx512<Local> {
  using I8 = typename Vectors<64>::I8;

  static void look_up(const MapCall& call, const LookupTable& table) {
    __m512i quarters[4];
    std::memcpy(quarters, table.values, sizeof(quarters));
    map_lines<Avx512Vbmi, 1>(
        call, [&](const std::byte* left, const std::byte* /*right*/, std::byte* output, int count) HONE_LAMBDA {
          const auto bytes = load_bytes<I8>(left, count);
          const auto lower = as<I8>(_mm512_permutex2var_epi8(quarters[0], as<__m512i>(bytes), quarters[1]));
          const auto upper = as<I8>(_mm512_permutex2var_epi8(quarters[2], as<__m512i>(bytes), quarters[3]));
          store_bytes(output, bytes < 0 ? upper : lower, count);
        });
  }

  static void extend(KernelTable& table) { table.look_up_int8 = look_up; }
};

}  // namespace hone::cpu
