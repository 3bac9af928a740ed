/* From the sums of a convolution to its results. */
#include "base.h"

#if IS_FLOAT
typedef struct {
  const float* weights;
  const float* bias;
  RealRange range;
} FORM(Linear);

INLINE float FORM(product)(const FORM(Linear) * linear, float x, float weight) {
  (void)linear;
  return x * weight;
}

INLINE float FORM(finish)(const FORM(Linear) * linear, float sum, int32_t channel) {
  return store_real(sum + linear->bias[channel], linear->range);
}
#else
typedef struct {
  const Weight* weights;
  const Sum* bias;
  /* A convolution has a multiplier for each channel. A fully connected layer mostly has one factor, or one each. */
  const Multiplier* multipliers;
  const double* factors;
  int32_t factor_step;
  int32_t input_zero_point;
  int32_t weight_zero_point;
  /* Otherwise a sum wraps at 32 bits. */
  int32_t has_wide_sums;
  Range range;
} FORM(Linear);

INLINE Sum FORM(product)(const FORM(Linear) * linear, int32_t x, int32_t weight) {
  return (Sum)((x - linear->input_zero_point) * (IS_UINT8 ? weight - linear->weight_zero_point : weight));
}

INLINE Result FORM(finish)(const FORM(Linear) * linear, Sum sum, int32_t channel) {
  const Multiplier by = linear->multipliers[channel];
  sum += linear->bias[channel];
#if IS_INT16
  if (linear->has_wide_sums) {
    /* By the top 16 bits of the multiplier, rounding once. */
    const int64_t largest = (int64_t)1 << 47, whole = (int64_t)sum;
    const int64_t mantissa = by.mantissa < 0x7FFF8000 ? (by.mantissa + 0x8000) >> 16 : 0x7FFF;
    const int64_t product = (whole < -largest ? -largest : whole > largest ? largest : whole) * mantissa;
    const int32_t shift = 15 - by.exponent;
    const int64_t scaled =
        shift <= 0 ? saturate(product) * ((int64_t)1 << -shift) : (product + ((int64_t)1 << (shift - 1))) >> shift;
    return (Result)store(saturate(scaled), linear->range);
  }
#endif
  return (Result)store(scale((int32_t)sum, by), linear->range);
}
#endif
