// Operations across the lanes of one vector of 32-bit values, and their rounding.
#pragma once

#include <utility>

#include "backends/cpu/ukernels/generic/vector.h"

namespace hone::cpu {

template <class V>
static HONE_INLINE typename V::I32 lane_numbers() {
  return []<std::size_t... kLane>(std::index_sequence<kLane...>) HONE_LAMBDA { return typename V::I32{kLane...}; }
  (std::make_index_sequence<V::kLanes>());
}

/// The lanes from `count` on become those of `filler`.
template <class V, class Vector>
static HONE_INLINE Vector fill_rest(Vector values, int count, Vector filler) {
  if (count >= V::kLanes) return values;
  return lane_numbers<V>() < count ? values : filler;
}

/// Swaps each lane with the one whose number differs in the bit kBit.
template <int kBit, class Vector>
static HONE_INLINE Vector swap_lanes(Vector values) {
  return [&]<std::size_t... kLane>(std::index_sequence<kLane...>) HONE_LAMBDA {
    return __builtin_shufflevector(values, values, (kLane ^ kBit)...);
  }
  (std::make_index_sequence<sizeof(Vector) / 4>());
}

/// Lanes kFirst and on of both vectors, in turns.
template <int kFirst, class Vector>
static HONE_INLINE Vector interleave_lanes(Vector a, Vector b) {
  constexpr int kLanes = sizeof(Vector) / 4;
  return [&]<std::size_t... kLane>(std::index_sequence<kLane...>) HONE_LAMBDA {
    return __builtin_shufflevector(a, b, (kFirst + kLane / 2 + kLane % 2 * kLanes)...);
  }
  (std::make_index_sequence<kLanes>());
}

/// Leaves the combination of all lanes in each.
template <class Vector, class Combine, int kBit = sizeof(Vector) / 8>
static HONE_INLINE Vector across_lanes(Vector values, const Combine& combine) {
  values = combine(values, swap_lanes<kBit>(values));
  if constexpr (kBit > 1) values = across_lanes<Vector, Combine, kBit / 2>(values, combine);
  return values;
}

template <class Vector>
static HONE_INLINE Vector sum_of_lanes(Vector values) {
  return across_lanes(values, [](Vector a, Vector b) HONE_LAMBDA { return a + b; });
}

template <class V>
static HONE_INLINE typename V::F32 largest_of_lanes(typename V::F32 values) {
  return across_lanes(values, [](auto a, auto b) HONE_LAMBDA { return V::max(a, b); });
}

/// Halves go away from zero.
template <class V>
static HONE_INLINE typename V::I32 round_away(typename V::F32 values) {
  using U32 = typename V::U32;
  const U32 nudge = (as<U32>(values) & 0x80000000U) | as<U32>(splat<typename V::F32>(0.49999997F));
  return __builtin_convertvector(values + as<typename V::F32>(nudge), typename V::I32);
}

/// Narrows the vectors that `part(first, count)` gives for up to kBytes elements.
template <class V, class Part>
static HONE_INLINE typename V::I8 narrow_parts(int count, const Part& part) {
  const auto at = [&](int first) HONE_LAMBDA { return first < count ? part(first, count - first) : typename V::I32{}; };
  return V::narrow(at(0), at(V::kLanes), at(2 * V::kLanes), at(3 * V::kLanes));
}

}  // namespace hone::cpu
