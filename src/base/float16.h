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
  // Chosen by a mask, since a compiler will not vectorise float arithmetic under a branch.
  const auto subnormal = std::bit_cast<std::uint32_t>(static_cast<float>(static_cast<std::int32_t>(rest)) * 0x1p-24F);
  const std::uint32_t is_subnormal = 0U - static_cast<std::uint32_t>(rest < 0x0400U);
  return std::bit_cast<float>(sign | (bits & ~is_subnormal) | (subnormal & is_subnormal));
}

/// The bits of the nearest IEEE half, with ties to even.
inline std::uint16_t float_to_float16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t rest = bits & 0x7FFFFFFFU;
  std::uint32_t half = (rest - ((127U - 15U) << 23) + 0xFFFU + ((rest >> 13) & 1U)) >> 13;
  if (rest >= (127U + 16U) << 23) half = rest > 0x7F800000U ? 0x7E00U : 0x7C00U;
  // The last bit of a float near 0.5 is worth that of a subnormal half, so the addition does the rounding.
  if (rest < (127U - 14U) << 23) half = std::bit_cast<std::uint32_t>(std::bit_cast<float>(rest) + 0.5F) & 0x7FFU;
  return static_cast<std::uint16_t>(((bits >> 16) & 0x8000U) | half);
}

inline float bfloat16_to_float(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

/// With ties to even.
inline std::uint16_t float_to_bfloat16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const bool is_nan = (bits & 0x7FFFFFFFU) > 0x7F800000U;
  return static_cast<std::uint16_t>(is_nan ? 0x7FC0U : (bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16);
}

}  // namespace hone
