#pragma once

#include <bit>
#include <cstdint>

namespace hone {

/// Widens an IEEE half, given by its bits.
inline float float16_to_float(std::uint16_t half) {
  const std::uint32_t sign = static_cast<std::uint32_t>(half & 0x8000U) << 16;
  const std::uint32_t rest = half & 0x7FFFU;
  std::uint32_t bits = (rest << 13) + ((127U - 15U) << 23);
  if (rest >= 0x7C00U) bits |= 0x7F800000U;
  if (rest < 0x0400U) bits = std::bit_cast<std::uint32_t>(static_cast<float>(rest) * 0x1p-24F);
  return std::bit_cast<float>(sign | bits);
}

}  // namespace hone
