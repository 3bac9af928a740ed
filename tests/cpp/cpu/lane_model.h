// What the scalar models of x86 instructions share.
#pragma once

#include <array>

#include "backends/cpu/ukernels/generic/vector.h"

namespace hone::cpu::model {

template <class T, class Vector>
std::array<T, sizeof(Vector) / sizeof(T)> lanes(const Vector& vector) {
  return as<std::array<T, sizeof(Vector) / sizeof(T)>>(vector);
}

/// Each 32-bit lane gains the products of its parts, and wraps.
template <class A, class B, class Vector>
__attribute__((noinline)) Vector dot(Vector sum, Vector a, Vector b) {
  auto totals = lanes<std::uint32_t>(sum);
  const auto left = lanes<A>(a);
  const auto right = lanes<B>(b);
  for (std::size_t part = 0; part < left.size(); ++part) totals[part * sizeof(A) / 4] += left[part] * right[part];
  return as<Vector>(totals);
}

}  // namespace hone::cpu::model
