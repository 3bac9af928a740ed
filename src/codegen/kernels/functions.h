/* The functions of unary.c and binary.c. Each is a paragraph, which is pasted only if the model uses it. */
#include "elementwise.h"

INLINE float real_clamp(const RealTerms* terms, float x) { return store_real(x, terms->range); }

INLINE float real_leaky_relu(const RealTerms* terms, float x) { return x < 0 ? x * terms->factor : x; }

INLINE float real_logistic(const RealTerms* terms, float x) { return (void)terms, 1 / (1 + expf(-x)); }

INLINE float real_tanh(const RealTerms* terms, float x) { return (void)terms, tanhf(x); }

INLINE float real_hard_swish(const RealTerms* terms, float x) {
  return (void)terms, x * (x < -3 ? 0 : x > 3 ? 6 : x + 3) / 6;
}

INLINE float real_elu(const RealTerms* terms, float x) { return (void)terms, x < 0 ? expm1f(x) : x; }

INLINE float real_gelu(const RealTerms* terms, float x) { return (void)terms, 0.5f * x * erfcf(x * -0.70710678f); }

INLINE float real_approximate_gelu(const RealTerms* terms, float x) {
  return (void)terms, 0.5f * x * (1 + tanhf(0.79788456f * (x + 0.044715f * x * x * x)));
}

INLINE float real_neg(const RealTerms* terms, float x) { return (void)terms, -x; }

INLINE float real_abs(const RealTerms* terms, float x) { return (void)terms, fabsf(x); }

INLINE float real_sqrt(const RealTerms* terms, float x) { return (void)terms, sqrtf(x); }

INLINE float real_rsqrt(const RealTerms* terms, float x) { return (void)terms, 1 / sqrtf(x); }

INLINE float real_exp(const RealTerms* terms, float x) { return (void)terms, expf(x); }

INLINE float real_log(const RealTerms* terms, float x) { return (void)terms, logf(x); }

INLINE float real_square(const RealTerms* terms, float x) { return (void)terms, x * x; }

INLINE float real_ceil(const RealTerms* terms, float x) { return (void)terms, ceilf(x); }

INLINE float real_floor(const RealTerms* terms, float x) { return (void)terms, floorf(x); }

INLINE float real_round(const RealTerms* terms, float x) { return (void)terms, nearbyintf(x); }

INLINE float real_sin(const RealTerms* terms, float x) { return (void)terms, sinf(x); }

INLINE float real_cos(const RealTerms* terms, float x) { return (void)terms, cosf(x); }

INLINE float real_add(const RealTerms* terms, float x, float y) { return store_real(x + y, terms->range); }

INLINE float real_sub(const RealTerms* terms, float x, float y) { return store_real(x - y, terms->range); }

INLINE float real_mul(const RealTerms* terms, float x, float y) { return store_real(x * y, terms->range); }

INLINE float real_div(const RealTerms* terms, float x, float y) { return store_real(x / y, terms->range); }

INLINE float real_squared_difference(const RealTerms* terms, float x, float y) {
  return (void)terms, (x - y) * (x - y);
}

INLINE float real_maximum(const RealTerms* terms, float x, float y) { return (void)terms, x > y ? x : y; }

INLINE float real_minimum(const RealTerms* terms, float x, float y) { return (void)terms, x < y ? x : y; }

INLINE float real_prelu(const RealTerms* terms, float x, float y) { return (void)terms, x < 0 ? x * y : x; }

INLINE float real_pow(const RealTerms* terms, float x, float y) { return (void)terms, powf(x, y); }

INLINE Result look_up(const Terms* terms, int32_t x) {
  return ((const Result*)terms->table)[x - terms->zero_points[0]];
}

INLINE int32_t look_between(const Terms* terms, int32_t x) { return interpolate(terms->table, x); }

INLINE float dequantize(const Terms* terms, int32_t x) { return terms->scale * (float)(x - terms->zero_points[0]); }

INLINE int32_t quantize(const Terms* terms, float x) {
  const float steps = roundf(x / terms->scale);
  return store(steps > 0x1p20f    ? 0x100000
               : steps < -0x1p20f ? -0x100000
               : isnan(steps)     ? 0
                                  : (int32_t)steps,
               terms->range);
}

/* By one multiplier from the zero point up, and by the other below it. */
INLINE int32_t rescale(const Terms* terms, int32_t x) {
  x = (int32_t)((uint32_t)x - (uint32_t)terms->zero_points[0]);
  return store(scale(x, terms->multipliers[x < 0]), terms->range);
}

/* LOGISTIC, or TANH if the first zero point is 1, between 256 knots of the logistic function. */
INLINE int32_t squash(const Terms* terms, int32_t stored) {
  const uint16_t* knots = terms->table;
  const int is_tanh = terms->zero_points[0], bits = is_tanh ? 8 : 9;
  const int64_t x =
      ((int64_t)stored * terms->multipliers[0].mantissa + (((int64_t)1 << terms->shift) >> 1)) >> terms->shift;
  const int64_t size = x < 0 ? -x : x, index = size >> bits;
  int32_t value = is_tanh ? INT32_C(0xFFFF) << 8 : INT32_C(0x7FFF) << 10;
  if (index < 255)
    value = ((int32_t)knots[index] << bits) + (int32_t)(size & ((1 << bits) - 1)) * (knots[index + 1] - knots[index]);
  if (is_tanh) return (x >= 0 ? value - 0x800000 + 128 : 0x800000 - value + 127) >> 8;
  return (x >= 0 ? value + 512 : 0x2000000 - value + 511) >> 10;
}

INLINE int32_t integer_add(const Terms* terms, int32_t x, int32_t y) {
  return finished(terms, rescaled(terms, 0, x) + rescaled(terms, 1, y));
}

INLINE int32_t integer_sub(const Terms* terms, int32_t x, int32_t y) {
  return finished(terms, rescaled(terms, 0, x) - rescaled(terms, 1, y));
}

INLINE int32_t integer_mul(const Terms* terms, int32_t x, int32_t y) {
  return finished(terms, saturate((int64_t)(x - terms->zero_points[0]) * (y - terms->zero_points[1])));
}

INLINE int32_t integer_maximum(const Terms* terms, int32_t x, int32_t y) { return (void)terms, x > y ? x : y; }

INLINE int32_t integer_minimum(const Terms* terms, int32_t x, int32_t y) { return (void)terms, x < y ? x : y; }

/* The exponents are shifts, and the second mantissa is 1 or -1. */
INLINE int32_t shifted_sum(const Terms* terms, int32_t x, int32_t y) {
  const Multiplier* by = terms->multipliers;
  return store(shift_right_rounded(x, by[0].exponent) + by[1].mantissa * shift_right_rounded(y, by[1].exponent),
               terms->range);
}

INLINE int32_t integer_squared_difference(const Terms* terms, int32_t x, int32_t y) {
  const int32_t difference = rescaled(terms, 0, x) - rescaled(terms, 1, y);
  return finished(terms, difference * difference);
}

INLINE int32_t integer_prelu(const Terms* terms, int32_t x, int32_t y) {
  x -= terms->zero_points[0];
  return store(scale(x < 0 ? x * (y - terms->zero_points[1]) : x, terms->multipliers[x < 0]), terms->range);
}

/* The shift has a bit for each case that is true: less, equal, greater, and NaN. */
INLINE int plain_compare(const Terms* terms, Element x, Element y) {
  return (terms->shift >> (x < y ? 0 : x == y ? 1 : x > y ? 2 : 3)) & 1;
}

INLINE int integer_compare(const Terms* terms, int32_t x, int32_t y) {
  x = scale((x - terms->zero_points[0]) * 256, terms->multipliers[0]);
  y = scale((y - terms->zero_points[1]) * 256, terms->multipliers[1]);
  return (terms->shift >> (x < y ? 0 : x == y ? 1 : 2)) & 1;
}

/* The shift has a bit for each number of true operands. */
INLINE int plain_logic(const Terms* terms, uint8_t x, uint8_t y) { return (terms->shift >> ((x != 0) + (y != 0))) & 1; }

INLINE int plain_truth(const Terms* terms, Element x) { return (x != 0) != terms->shift; }

INLINE Result plain_cast(const Terms* terms, Element x) { return (void)terms, (Result)x; }

/* Cuts toward zero and saturates; NaN gives 0. The scale is the first value past the range, and the shift 1 if that has
 * a sign. */
INLINE Result plain_truncate(const Terms* terms, float x) {
  const Result highest = (Result)((uint64_t)terms->scale - 1), lowest = (Result)(terms->shift ? -highest - 1 : 0);
  return x >= terms->scale ? highest : x <= (float)lowest ? lowest : isnan(x) ? 0 : (Result)x;
}

INLINE uint64_t plain_add(const Terms* terms, Element x, Element y) { return (void)terms, (uint64_t)x + (uint64_t)y; }

INLINE uint64_t plain_sub(const Terms* terms, Element x, Element y) { return (void)terms, (uint64_t)x - (uint64_t)y; }

INLINE uint64_t plain_mul(const Terms* terms, Element x, Element y) { return (void)terms, (uint64_t)x * (uint64_t)y; }

INLINE Element plain_maximum(const Terms* terms, Element x, Element y) { return (void)terms, x > y ? x : y; }

INLINE Element plain_minimum(const Terms* terms, Element x, Element y) { return (void)terms, x < y ? x : y; }
