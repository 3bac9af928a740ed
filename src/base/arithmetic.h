#pragma once

#include <concepts>
#include <type_traits>

namespace hone {

/// For `value` >= 0 and `divisor` > 0.
template <std::integral T>
constexpr T divide_up(T value, std::type_identity_t<T> divisor) {
  return value / divisor + (value % divisor != 0 ? 1 : 0);
}

template <std::integral T>
constexpr T round_up(T value, std::type_identity_t<T> multiple) {
  return divide_up(value, multiple) * multiple;
}

}  // namespace hone
