// 128-bit vectors, for any processor. This is also the definition of each operation that an
// instruction set must supply. The tiles fit 16 registers.

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

#include "backends/cpu/ukernels/generic/make_table.h"

namespace hone::cpu {
namespace {

struct Portable : Vectors<16> {
  static constexpr int kPanelVectors = 2;
  /// The pixels in a tile, by its number of vectors.
  static constexpr int kTileRows[] = {6, 4};
  /// Whether shuffle_row(table, index) exists: table[index & 15] for each byte, or 0 where the index is negative.
  static constexpr bool kHasShuffles = false;

  /// May keep the compiler from reloading or recomputing a value that is worth its register.
  template <class T>
  static HONE_INLINE T in_register(T value) {
    return value;
  }

  static HONE_INLINE F32 multiply_add(F32 a, F32 b, F32 sum) { return a * b + sum; }
  /// Both give `b` if either is NaN.
  static HONE_INLINE F32 min(F32 a, F32 b) { return lesser(a, b); }
  static HONE_INLINE F32 max(F32 a, F32 b) { return greater(a, b); }

  /// Fewer floats than a vector; the lanes that are not loaded are 0.
  static HONE_INLINE F32 load_first(const void* from, int count) { return load_bytes<F32>(from, 4 * count); }
  static HONE_INLINE void store_first(void* to, F32 value, int count) { store_bytes(to, value, 4 * count); }

  /// multiply_add() for a sum that stays in its register through a long loop.
  static HONE_INLINE F32 dot_float(F32 sum, F32 a, F32 b) { return multiply_add(a, b, sum); }
  /// Adds to each lane the products of its two int16 halves, wrapping.
  static HONE_INLINE I32 dot_int16(I32 sum, I32 a, I32 b) {
#if defined(__SSE2__)
    // It has no product of 32-bit lanes, so the plain form is several times as long.
    return as<I32>(as<U32>(sum) + as<U32>(_mm_madd_epi16(as<__m128i>(a), as<__m128i>(b))));
#else
    const auto low = [](I32 value) { return as<I32>(as<U32>(value) << 16) >> 16; };
    return as<I32>(as<U32>(sum) + as<U32>(low(a) * low(b) + (a >> 16) * (b >> 16)));
#endif
  }

  /// The signed products of lanes 0, 2, ...
  static HONE_INLINE U64 multiply_low_words(I32 a, I32 b) {
    return U64{static_cast<std::uint64_t>(std::int64_t{a[0]} * b[0]),
               static_cast<std::uint64_t>(std::int64_t{a[2]} * b[2])};
  }
  /// The high words of `even` and `odd`, interleaved.
  static HONE_INLINE I32 high_words(U64 even, U64 odd) {
    return __builtin_shufflevector(as<I32>(even), as<I32>(odd), 1, 5, 3, 7);
  }

  static HONE_INLINE I16 widen(HalfI8 bytes) { return __builtin_convertvector(bytes, I16); }
  static HONE_INLINE I32 widen(QuarterI8 bytes) { return __builtin_convertvector(bytes, I32); }

  /// The lanes of all four in order, saturated.
  static HONE_INLINE I8 narrow(I32 a, I32 b, I32 c, I32 d) {
    const auto part = [](I32 value) {
      return as<std::int32_t>(
          __builtin_convertvector(lesser(greater(value, splat<I32>(-128)), splat<I32>(127)), QuarterI8));
    };
    return as<I8>(I32{part(a), part(b), part(c), part(d)});
  }
};

}  // namespace

KernelTable portable_kernels() { return make_table<Portable>("portable", make_matrix_kernels<Portable>()); }

}  // namespace hone::cpu
