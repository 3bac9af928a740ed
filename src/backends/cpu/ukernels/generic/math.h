// Functions of floats that rest on the exponential.
#pragma once

#include "backends/cpu/ukernels/generic/gelu_pieces.h"

namespace hone::cpu {

/// addend + e^-x, within 3e-7 of its value: e^-x is 2^n * e^-r, with a least-squares polynomial for |r| <= ln(2) / 2.
template <class V>
static HONE_INLINE typename V::F32 exp_of_minus(typename V::F32 x, float addend) {
  using F32 = typename V::F32;
  const auto constant = [](float value) HONE_LAMBDA { return splat<F32>(value); };
  // Adding this leaves n + 127 in the low bits, from where a shift makes it the exponent of 2^n.
  constexpr float kShifter = 0x1.8p23F + 127;
  // At the bounds 2^n is infinite and 0, so that all that lies beyond gives exactly those.
  x = Clamp<V>({-88.6F, 88.0F})(x);
  const F32 shifted = V::multiply_add(x, constant(-1.44269504F), constant(kShifter));
  const F32 r = V::multiply_add(shifted - kShifter, constant(0.693147181F), x);
  constexpr float kCoefficients[] = {0.041898732F, -0.166681143F, 0.49999141F, -0.999999532F, 1.0F};
  F32 series = constant(-0.008261531F);
  HONE_UNROLL
  for (const float coefficient : kCoefficients) series = V::multiply_add(series, r, constant(coefficient));
  return V::multiply_add(series, as<F32>(as<typename V::U32>(shifted) << 23), constant(addend));
}

/// Near 0 the exponentials cancel, and the Taylor series takes over.
template <class V>
static HONE_INLINE typename V::F32 hyperbolic_tangent(typename V::F32 x) {
  const auto square = x * x;
  const auto series = x * (1.0F + square * (-1.0F / 3 + square * (2.0F / 15)));
  return square < 0.01F ? series : 2.0F / exp_of_minus<V>(x + x, 1) - 1.0F;
}

/// The normal distribution's tail is Abramowitz and Stegun's formula 26.2.17, which is within 8e-8.
template <class V>
static HONE_INLINE typename V::F32 gelu(typename V::F32 x) {
  using F32 = typename V::F32;
  if constexpr (requires { V::look_up_floats; }) return gelu_by_pieces<V>(x);
  constexpr float kDensityAtZero = 0.398942280F;
  constexpr float kCoefficients[] = {-1.821255978F, 1.781477937F, -0.356563782F, 0.319381530F};
  const F32 t = 1.0F / V::multiply_add(V::max(-x, x), splat<F32>(0.2316419F), splat<F32>(1.0F));
  F32 series = splat<F32>(1.330274429F * kDensityAtZero);
  HONE_UNROLL
  for (const float coefficient : kCoefficients)
    series = V::multiply_add(series, t, splat<F32>(coefficient * kDensityAtZero));
  const F32 tail = series * t * exp_of_minus<V>(x * x * 0.5F, 0);
  return x * (x < 0 ? tail : 1.0F - tail);
}

/// x * (1 + tanh(u)) / 2 with u = sqrt(2 / pi) * (x + 0.044715 x^3), which is x times the logistic of 2u.
template <class V>
static HONE_INLINE typename V::F32 approximate_gelu(typename V::F32 x) {
  return x / exp_of_minus<V>(x * (1.595769122F + x * x * (1.595769122F * 0.044715F)), 1);
}

}  // namespace hone::cpu
