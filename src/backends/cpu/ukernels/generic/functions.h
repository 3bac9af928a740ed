// The functions of a float that no epilogue has, and the step of an LSTM's cells.
#pragma once

#include "backends/cpu/ukernels/generic/lines.h"

namespace hone::cpu {

/// Squaring reaches both ends of the floats, where exp_of_minus() stops short.
template <class V>
static HONE_INLINE typename V::F32 exponential(typename V::F32 x) {
  const auto root = exp_of_minus<V>(x * -0.5F, 0);
  return root * root;
}

/// `value` where x is above 0 and finite. Elsewhere NaN, or what the function has at those two ends.
template <class F32>
static HONE_INLINE F32 for_positive(F32 x, F32 value, float at_zero, float at_infinity) {
  value = x > 0 ? value : splat<F32>(__builtin_nanf(""));
  value = x == 0 ? splat<F32>(at_zero) : value;
  return x == __builtin_inff() ? splat<F32>(at_infinity) : value;
}

/// x is m * 2^n with m about 1, and ln(m) is twice the series of atanh((m - 1) / (m + 1)).
template <class V>
static HONE_INLINE typename V::F32 logarithm(typename V::F32 x) {
  using F32 = typename V::F32;
  using I32 = typename V::I32;
  using U32 = typename V::U32;
  const I32 is_subnormal = x < __FLT_MIN__;
  const U32 bits = as<U32>(is_subnormal ? x * 0x1p24F : x);
  const I32 power = as<I32>(bits - as<std::uint32_t>(0.70710678F)) >> 23;
  const F32 mantissa = as<F32>(bits - (as<U32>(power) << 23));
  const F32 ratio = (mantissa - 1.0F) / (mantissa + 1.0F);
  F32 series = splat<F32>(2.0F / 9);
  constexpr float kCoefficients[] = {2.0F / 7, 2.0F / 5, 2.0F / 3, 2.0F};
  HONE_UNROLL
  for (const float coefficient : kCoefficients)
    series = V::multiply_add(series, ratio * ratio, splat<F32>(coefficient));
  const F32 whole = __builtin_convertvector(power - (is_subnormal & 24), F32) * 0.693147181F;
  return for_positive(x, V::multiply_add(series, ratio, whole), -__builtin_inff(), __builtin_inff());
}

/// For x above 0. Halving the exponent in the bits is within 4%, and three Newton steps do the rest.
template <class V>
static HONE_INLINE typename V::F32 inverse_root(typename V::F32 x) {
  using F32 = typename V::F32;
  const auto is_tiny = x < 0x1p-100F;
  x = is_tiny ? x * 0x1p48F : x;
  F32 estimate = as<F32>(0x5F375A86U - (as<typename V::U32>(x) >> 1));
  HONE_UNROLL
  for (int step = 0; step < 3; ++step) {
    const F32 error = V::multiply_add(x * estimate, estimate * -0.5F, splat<F32>(0.5F));
    estimate = V::multiply_add(estimate, error, estimate);
  }
  return is_tiny ? estimate * 0x1p24F : estimate;
}

/// A last step on the root itself makes that of a square exact. At the ends of the floats it would lose bits.
template <class V>
static HONE_INLINE typename V::F32 square_root(typename V::F32 x) {
  const auto inverse = inverse_root<V>(x);
  const auto root = x * inverse;
  const auto refined = V::multiply_add(V::multiply_add(-root, root, x), inverse * 0.5F, root);
  return ((x > 0x1p-100F) & (x < 0x1p100F)) ? refined : root;
}

/// Near 0 the exponential would cancel, and the Taylor series takes over.
template <class V>
static HONE_INLINE typename V::F32 exponential_unit(typename V::F32 x) {
  const auto series = x * (1.0F + x * (0.5F + x * (1.0F / 6 + x * (1.0F / 24))));
  return x >= 0 ? x : x > -0.05F ? series : exp_of_minus<V>(-x, -1);
}

template <class V>
void apply_function(const std::byte* from, std::byte* to, int width, LineFunction function) {
  using F32 = typename V::F32;
  constexpr float kInfinity = __builtin_inff();
  const auto value = [&](std::ptrdiff_t start, int count)
                         HONE_LAMBDA { return load_floats<V>(from + 4 * start, count); };
  const auto map = [&](const auto& body) HONE_LAMBDA {
    for_each_vector<V::kLanes>(width, [&](std::ptrdiff_t start, int count) HONE_LAMBDA {
      store_floats<V>(to + 4 * start, body(value(start, count)), count);
    });
  };
  switch (function) {
    case LineFunction::kExp:
      return map([](F32 x) HONE_LAMBDA { return exponential<V>(x); });
    case LineFunction::kLog:
      return map([](F32 x) HONE_LAMBDA { return logarithm<V>(x); });
    case LineFunction::kRoot:
      return map([](F32 x) HONE_LAMBDA { return for_positive(x, square_root<V>(x), 0, kInfinity); });
    case LineFunction::kInverseRoot:
      return map([](F32 x) HONE_LAMBDA { return for_positive(x, inverse_root<V>(x), kInfinity, 0); });
    case LineFunction::kElu:
      return map([](F32 x) HONE_LAMBDA { return exponential_unit<V>(x); });
    case LineFunction::kLogSoftmax:
      break;
  }
  const F32 largest = largest_of_line<V>(width, value);
  F32 sum{};
  for_each_vector<V::kLanes>(width, [&](std::ptrdiff_t start, int count) HONE_LAMBDA {
    sum += fill_rest<V>(exp_of_minus<V>(largest - value(start, count), 0), count, F32{});
  });
  map([&, log_sum = logarithm<V>(sum_of_lanes(sum))](F32 x) HONE_LAMBDA { return x - largest - log_sum; });
}

template <class V>
void advance_cells(const CellCall& shared) {
  const CellCall call = shared;
  const Clamp<V> clip({-call.clip, call.clip});
  for_each_vector<V::kLanes>(call.count, [&](std::ptrdiff_t start, int count) HONE_LAMBDA {
    const auto at = [&](const std::byte* line) HONE_LAMBDA { return load_floats<V>(line + 4 * start, count); };
    const auto sum = [&](int gate) HONE_LAMBDA { return at(call.direct[gate]) + at(call.recurrent[gate]); };
    const auto gated = [&](int gate, auto value) HONE_LAMBDA { return value / exp_of_minus<V>(sum(gate), 1); };
    const auto cell = clip(gated(1, at(call.cells)) + gated(0, hyperbolic_tangent<V>(sum(2))));
    store_floats<V>(call.cells + 4 * start, cell, count);
    store_floats<V>(call.results + 4 * start, gated(3, hyperbolic_tangent<V>(cell)), count);
  });
}

}  // namespace hone::cpu
