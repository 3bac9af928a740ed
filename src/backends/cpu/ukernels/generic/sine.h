#pragma once

#include <initializer_list>

#include "backends/cpu/ukernels/generic/lane_bits.h"

namespace hone::cpu {

/// For the few angles that are too large to be reduced in floats.
template <class V>
__attribute__((noinline, cold)) void sines_by_library(const float* angles, const std::int32_t* is_large, bool is_cosine,
                                                      float* results) {
  for (int lane = 0; lane < V::kLanes; ++lane) {
    if (is_large[lane] != 0) results[lane] = is_cosine ? __builtin_cosf(angles[lane]) : __builtin_sinf(angles[lane]);
  }
}

/// Within 2e-7. x is some quarter turns and a rest of at most an eighth, which Taylor's series take. The cosine is the
/// sine a quarter turn further on.
template <class V>
static HONE_INLINE typename V::F32 sine(typename V::F32 x, bool is_cosine) {
  using F32 = typename V::F32;
  using U32 = typename V::U32;
  // Adding this leaves a whole number in the low bits.
  constexpr float kShifter = 0x1.8p23F;
  // They add up to pi / 2. The first two have so few bits that their products with the quarter turns are exact.
  constexpr float kParts[] = {0x1.92p0F, 0x1.fb4p-12F, 0x1.4442d2p-24F};
  constexpr float kLargest = 8192;
  const F32 shifted = V::multiply_add(x, splat<F32>(0.636619772F), splat<F32>(kShifter));
  F32 rest = x;
  HONE_UNROLL
  for (const float part : kParts) rest = V::multiply_add(shifted - kShifter, splat<F32>(-part), rest);
  const F32 square = rest * rest;
  const auto series = [&](float first, float second, float third, float fourth) HONE_LAMBDA {
    F32 sum = splat<F32>(fourth);
    HONE_UNROLL
    for (const float coefficient : {third, second, first, 1.0F})
      sum = V::multiply_add(sum, square, splat<F32>(coefficient));
    return sum;
  };
  const U32 quarters = as<U32>(shifted) + (is_cosine ? 1U : 0U);
  const F32 size = (quarters & 1U) != 0 ? series(-1.0F / 2, 1.0F / 24, -1.0F / 720, 1.0F / 40320)
                                        : rest * series(-1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880);
  F32 result = as<F32>(as<U32>(size) ^ ((quarters & 2U) << 30));
  const typename V::I32 is_large = as<F32>(as<U32>(x) & 0x7FFFFFFFU) > kLargest;
  if (any_negative<V>(is_large)) [[unlikely]] {
    float angles[V::kLanes];
    std::int32_t marks[V::kLanes];
    float results[V::kLanes];
    store(angles, x);
    store(marks, is_large);
    store(results, result);
    sines_by_library<V>(angles, marks, is_cosine, results);
    result = load<F32>(results);
  }
  return result;
}

}  // namespace hone::cpu
