// The integer arithmetic of quantised operators. Its results are, bit for bit, those of LiteRT's reference kernels.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace hone {

/// Two's complement wrapping, which is what accumulators do on every processor.
constexpr std::int32_t wrap(std::int64_t value) { return static_cast<std::int32_t>(value); }

constexpr std::int32_t saturate(std::int64_t value) {
  using Limits = std::numeric_limits<std::int32_t>;
  return static_cast<std::int32_t>(std::clamp<std::int64_t>(value, Limits::min(), Limits::max()));
}

/// a * b / 2^31, with halves rounded up.
constexpr std::int32_t multiply_q31(std::int32_t a, std::int32_t b) {
  return saturate((std::int64_t{a} * b + (std::int64_t{1} << 30)) >> 31);
}

/// value / 2^shift, with halves rounded away from zero.
constexpr std::int32_t shift_right_rounded(std::int32_t value, int shift) {
  if (shift == 0) return value;
  return static_cast<std::int32_t>((value + (std::int64_t{1} << (shift - 1)) - (value < 0 ? 1 : 0)) >> shift);
}

/// A real factor as mantissa / 2^31 * 2^exponent.
struct Multiplier {
  std::int32_t mantissa = 0;
  int exponent = 0;

  /// A factor below 2^-32 becomes 0, and one above 2^29 becomes that.
  static Multiplier from(double factor);

  /// Rounds twice: after the multiplication and after the shift.
  constexpr std::int32_t apply(std::int32_t value) const {
    const std::int32_t scaled = saturate(std::int64_t{value} << std::max(exponent, 0));
    return shift_right_rounded(multiply_q31(scaled, mantissa), std::max(-exponent, 0));
  }
};

}  // namespace hone
