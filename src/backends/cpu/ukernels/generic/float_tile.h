#pragma once

#include "backends/cpu/ukernels/generic/vector.h"

namespace hone::cpu {

/// Adds to a tile of sums the product of scalars and rows of kVectors vectors. The scalars of one sum are `along`
/// apart, and those of neighbouring rows `across`.
template <class V, int kRows, int kVectors>
static HONE_INLINE void add_float_tile(typename V::F32 (&sums)[kRows][kVectors], const float* scalars,
                                       std::ptrdiff_t across, std::ptrdiff_t along, const float* vectors, int count) {
  using F32 = typename V::F32;
  // Given a loop that may not run, GCC keeps the sums on the stack.
  if (count <= 0) __builtin_unreachable();
  for (int step = 0; step < count; ++step, scalars += along, vectors += kVectors * V::kLanes) {
    F32 row[kVectors];
    HONE_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) row[vector] = load<F32>(vectors + vector * V::kLanes);
    HONE_UNROLL
    for (int line = 0; line < kRows; ++line) {
      const F32 scalar = splat<F32>(scalars[line * across]);
      HONE_UNROLL
      for (int vector = 0; vector < kVectors; ++vector)
        sums[line][vector] = V::dot_float(sums[line][vector], scalar, row[vector]);
    }
  }
}

/// Calls `body(sum, line, vector)` for each register of a tile.
template <class Vector, int kRows, int kVectors, class Body>
static HONE_INLINE void for_each_sum(Vector (&sums)[kRows][kVectors], const Body& body) {
  HONE_UNROLL
  for (std::ptrdiff_t line = 0; line < kRows; ++line) {
    HONE_UNROLL
    for (std::ptrdiff_t vector = 0; vector < kVectors; ++vector) body(sums[line][vector], line, vector);
  }
}

}  // namespace hone::cpu
