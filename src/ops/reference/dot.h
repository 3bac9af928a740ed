// Dot products in blocks of a fixed size, which compilers vectorise at -O2.
#pragma once

#include <array>
#include <cstdint>

namespace hone {

inline float dot(const float* left, const float* right, int size) {
  constexpr int kLanes = 8;
  std::array<float, kLanes> sums{};
  int index = 0;
  for (; index <= size - kLanes; index += kLanes, left += kLanes, right += kLanes) {
#pragma GCC unroll 8
    for (int lane = 0; lane < kLanes; ++lane) sums[lane] += left[lane] * right[lane];
  }
  float sum = ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
  for (; index < size; ++index) sum += *left++ * *right++;
  return sum;
}

/// `Partial` must hold the sum of 32 products.
template <class Partial = std::int32_t, int kBlock = 32, class Left, class Right>
inline std::int64_t integer_dot(const Left* left, const Right* right, int size) {
  std::int64_t sum = 0;
  for (; size >= kBlock; size -= kBlock, left += kBlock, right += kBlock) {
    Partial partial = 0;
    for (int lane = 0; lane < kBlock; ++lane) partial += left[lane] * right[lane];
    sum += partial;
  }
  if constexpr (kBlock > 8) {
    return size > 0 ? sum + integer_dot<Partial, kBlock / 2>(left, right, size) : sum;
  } else {
    for (; size > 0; --size) sum += *left++ * *right++;
    return sum;
  }
}

}  // namespace hone
