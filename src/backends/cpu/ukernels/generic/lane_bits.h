// From a vector to a scalar that can be branched on.
#pragma once

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#include "backends/cpu/ukernels/generic/vector.h"

namespace hone::cpu {

/// Bit n is set if lane n is negative.
template <class V>
static HONE_INLINE std::uint32_t sign_bits(typename V::I32 lanes) {
#if defined(__AVX512DQ__)
  if constexpr (V::kBytes == 64) return _mm512_movepi32_mask(as<__m512i>(lanes));
#endif
#if defined(__AVX2__)
  if constexpr (V::kBytes == 32) return _mm256_movemask_ps(as<__m256>(lanes));
#endif
  std::uint32_t bits = 0;
  HONE_UNROLL
  for (int lane = 0; lane < V::kLanes; ++lane) bits |= static_cast<std::uint32_t>(lanes[lane]) >> 31 << lane;
  return bits;
}

template <class V>
static HONE_INLINE bool any_negative(typename V::I32 lanes) {
  if constexpr (V::kBytes == 16) {
    const auto halves = as<typename V::U64>(lanes);
    return ((halves[0] | halves[1]) & 0x8000000080000000U) != 0;
  } else {
    return sign_bits<V>(lanes) != 0;
  }
}

/// Whether the low 16 bits of any lane are below its limit, which is below 2^16.
template <class V>
static HONE_INLINE bool any_low_word_below(typename V::U16 words, typename V::I32 limits) {
#if defined(__AVX512BW__)
  if constexpr (V::kBytes == 64) return _mm512_cmplt_epu16_mask(as<__m512i>(words), as<__m512i>(limits)) != 0;
#endif
  return any_negative<V>((as<typename V::I32>(words) & 0xFFFF) - limits);
}

}  // namespace hone::cpu
