// The arithmetic that both integer forms of LSTM share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "ops/reference/dot.h"
#include "ops/reference/fixed_point.h"

namespace hone {

template <class T>
T narrow(std::int64_t value) {
  return static_cast<T>(std::clamp<std::int64_t>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

/// The limit in steps; 0 for none.
inline int clip_steps(float limit, float scale, float highest) {
  return limit > 0 ? static_cast<int>(std::min(highest, limit / scale)) : 0;
}

inline int clipped(int value, int limit) { return limit > 0 ? std::clamp(value, -limit, limit) : value; }

inline void center(const std::int8_t* values, int zero_point, std::vector<std::int16_t>& centered) {
  for (std::int16_t& value : centered) value = static_cast<std::int16_t>(*values++ - zero_point);
}

inline std::int32_t scaled_sum(const std::vector<std::int16_t>& vector, const std::int8_t* matrix, int row,
                               const std::int32_t* bias, Multiplier multiplier) {
  const auto depth = static_cast<int>(vector.size());
  const std::int64_t sum = integer_dot(vector.data(), matrix + row * depth, depth);
  return multiplier.apply(wrap(sum + (bias != nullptr ? bias[row] : 0)));
}

}  // namespace hone
