#include "ops/reference/transcendental.h"

#include <array>
#include <bit>
#include <cmath>

namespace hone {
namespace {

/// Arithmetic on numbers of kBits bits and a sign.
template <int kBits>
struct Fixed {
  static constexpr auto kOne = static_cast<std::int32_t>((std::int64_t{1} << kBits) - 1);

  static std::int32_t bounded(std::int64_t x) {
    return static_cast<std::int32_t>(std::clamp<std::int64_t>(x, -kOne - 1, kOne));
  }
  /// Short constants are rounded from the long ones.
  static std::int32_t constant(double value, int integer_bits = 0) {
    return shift_right_rounded(wrap(std::llround(std::ldexp(value, 31 - integer_bits))), 31 - kBits);
  }
  static std::int32_t times(std::int32_t a, std::int32_t b) {
    return bounded((std::int64_t{a} * b + (1 << (kBits - 1))) >> kBits);
  }
  static std::int32_t shift_left(std::int32_t x, int bits) { return bounded(std::int64_t{x} << bits); }

  /// For x <= 0: a Taylor series about -1/8 for the part within a quarter, and a factor for each bit of the rest.
  static std::int32_t exp(std::int32_t x, int integer_bits) {
    static const std::int32_t third = constant(1.0 / 3);
    static const std::int32_t centre = constant(std::exp(-0.125));
    static const std::array<std::int32_t, 7> factors = [] {
      std::array<std::int32_t, 7> all{};
      for (int bit = 0; bit < 7; ++bit) all[bit] = constant(std::exp(-std::ldexp(0.25, bit)));
      return all;
    }();
    const int quarter_bit = kBits - integer_bits - 2;
    if (x == 0) return kOne;
    if (x < -(std::int64_t{128} << quarter_bit)) return 0;
    const std::int32_t part = (x & ((1 << quarter_bit) - 1)) - (1 << quarter_bit);
    const std::int32_t t = shift_left(part, integer_bits) + (1 << (kBits - 3));
    const std::int32_t t2 = times(t, t);
    const std::int32_t t3_and_t4 = times(t2, t) + shift_right_rounded(times(t2, t2), 2);
    const std::int32_t series = t + shift_right_rounded(times(t3_and_t4, third) + t2, 1);
    std::int32_t result = bounded(std::int64_t{centre} + times(centre, series));
    const std::int64_t rest = std::int64_t{part} - x;
    for (int bit = 0; bit < std::min(7, integer_bits + 2); ++bit) {
      if (((rest >> (quarter_bit + bit)) & 1) != 0) result = times(result, factors[bit]);
    }
    return result;
  }

  /// 2 / (1 + x) with two integer bits, by three Newton steps.
  static std::int32_t twice_reciprocal(std::int32_t x) {
    static const std::int32_t intercept = constant(48.0 / 17, 2);
    static const std::int32_t slope = constant(-32.0 / 17, 2);
    const auto half_denominator = static_cast<std::int32_t>((std::int64_t{x} + kOne + 1) / 2);
    std::int32_t estimate = intercept + times(half_denominator, slope);
    for (int step = 0; step < 3; ++step) {
      estimate += shift_left(times(estimate, (1 << (kBits - 2)) - times(half_denominator, estimate)), 2);
    }
    return estimate;
  }
};

using Long = Fixed<31>;
using Short = Fixed<15>;

int headroom(std::int32_t x) { return std::countl_zero(static_cast<std::uint32_t>(x)) - 1; }

}  // namespace

std::int32_t exp_q31(std::int32_t x) { return Long::exp(x, 5); }

std::int32_t reciprocal_q31(std::int32_t x) { return Long::shift_left(Long::twice_reciprocal(x), 1); }

std::int32_t log_q26(std::int32_t x) {
  // x = r * 2^power, with r near 2^(-1/4) and the power in Q6.25; a rational function gives the rest.
  const double root = std::sqrt(std::sqrt(2.0));
  const std::int32_t sqrt_half = Long::constant(std::sqrt(0.5));
  const int plain_shift = headroom(x);
  const int scaled_shift = headroom(Long::times(x, sqrt_half));
  const std::int32_t r = std::min(Long::shift_left(Long::times(Long::shift_left(x, plain_shift), sqrt_half), 1),
                                  Long::shift_left(x, scaled_shift));
  const std::int32_t power = std::max((11 - plain_shift) * 4 + 1, (12 - scaled_shift) * 4 - 1) * (1 << 23);

  const std::int32_t centre = Long::constant(1 / root);
  const auto mean = static_cast<std::int32_t>((std::int64_t{r} + centre + 1) / 2);
  const std::int32_t q = 2 * (r - centre);
  const std::int32_t q2 = Long::times(q, q);
  const std::int32_t numerator = Long::times(q, r) + Long::times(Long::times(q, q2), Long::constant(11.0 / 240 * root));
  const std::int32_t inner =
      wrap(std::int64_t{Long::constant(2 / root - root)} + q + Long::times(Long::constant(root / 20), q2));
  const std::int32_t denominator = Long::times(mean, inner) + Long::times(Long::constant(root / 4), q);
  return Long::shift_left(Long::times(power, Long::constant(std::log(2.0))) +
                              Long::times(shift_right_rounded(numerator, 6), reciprocal_q31(denominator)),
                          1);
}

std::int16_t logistic_q15(std::int16_t x) {
  if (x == 0) return 1 << 14;
  const std::int32_t upper = Short::shift_left(Short::twice_reciprocal(Short::exp(-std::abs(x), 3)), 1);
  return static_cast<std::int16_t>(x > 0 ? upper : Short::kOne - upper);
}

std::int16_t tanh_q15(std::int16_t x, int integer_bits) {
  if (x == 0) return 0;
  const std::int32_t twice = Short::twice_reciprocal(Short::exp(-std::abs(x), integer_bits + 1));
  const std::int32_t magnitude = Short::shift_left(twice - (1 << 13), 2);
  return static_cast<std::int16_t>(x > 0 ? magnitude : -magnitude);
}

Multiplier inverse_root_multiplier(std::int32_t x) {
  if (x <= 1) return {Long::kOne, 0};
  int shift = 11;
  for (; x >= 1 << 29; x /= 4) ++shift;
  const int pairs = headroom(x) / 2 - 1;
  shift -= pairs;
  // Five Newton steps from 1, in Q3.28.
  const std::int32_t half_input = shift_right_rounded((x << (2 * pairs)) >> 1, 1);
  std::int32_t estimate = 1 << 28;
  for (int step = 0; step < 5; ++step) {
    const std::int32_t cube = Long::shift_left(Long::times(Long::times(estimate, estimate), estimate), 6);
    estimate = Long::shift_left(Long::times(3 << 27, estimate) - Long::times(half_input, cube), 3);
  }
  estimate = Long::times(estimate, Long::constant(std::sqrt(0.5)));
  return {Long::shift_left(estimate, std::max(-shift, 0)), -std::max(shift, 0)};
}

}  // namespace hone
