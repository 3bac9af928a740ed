// Quotients and powers of integers. What overflows wraps.
#pragma once

#include "ops/reference/elementwise.h"

namespace hone {

inline std::int64_t truncated_quotient(std::int64_t left, std::int64_t right) {
  require(right != 0, "divides by zero");
  return right == -1 ? wrapping<std::minus<>>(0, left) : left / right;
}

inline std::int64_t floor_quotient(std::int64_t left, std::int64_t right) {
  const std::int64_t truncated = truncated_quotient(left, right);
  return (left < 0) != (right < 0) && truncated * right != left ? truncated - 1 : truncated;
}

inline std::int64_t floor_remainder(std::int64_t left, std::int64_t right) {
  return wrapping<std::minus<>>(left, wrapping<std::multiplies<>>(floor_quotient(left, right), right));
}

inline std::int64_t integer_power(std::int64_t base, std::int64_t exponent) {
  require(exponent >= 0, "raises an integer to the negative power {}", exponent);
  std::int64_t result = 1;
  for (; exponent != 0; exponent /= 2) {
    if (exponent % 2 != 0) result = wrapping<std::multiplies<>>(result, base);
    base = wrapping<std::multiplies<>>(base, base);
  }
  return result;
}

}  // namespace hone
