/* Functions in fixed point, bit for bit as LiteRT computes them. Qm.n has m integer and n fraction bits. */
#include "base.h"

INLINE int32_t within(int64_t x, int32_t highest) {
  return x > highest ? highest : x < ~highest ? ~highest : (int32_t)x;
}

INLINE int32_t multiply_q15(int32_t a, int32_t b) { return within((a * b + 0x4000) >> 15, 32767); }

/* e^x in Q0.15, for x <= 0: a series about -1/8 for the part within a quarter, and a factor for each bit of the rest.
 */
static int32_t exp_q15(int32_t x, int32_t integer_bits) {
  static const int16_t factors[] = {25520, 19875, 12055, 4435, 600, 11, 0};
  const int32_t quarter = INT32_C(1) << (13 - integer_bits);
  if (x == 0) return 32767;
  if (x < -128 * quarter) return 0;
  const int32_t part = (x & (quarter - 1)) - quarter, t = part * (1 << integer_bits) + 0x1000, t2 = multiply_q15(t, t);
  const int32_t t3_and_t4 = multiply_q15(t2, t) + shift_right_rounded(multiply_q15(t2, t2), 2);
  const int32_t series = t + shift_right_rounded(multiply_q15(t3_and_t4, 10923) + t2, 1);
  int32_t result = within(28918 + multiply_q15(28918, series), 32767);
  for (int bit = 0; bit < 7 && bit < integer_bits + 2; ++bit) {
    if ((part - x) & (quarter << bit)) result = multiply_q15(result, factors[bit]);
  }
  return result;
}

/* 2 / (1 + e^-|x|) in Q2.13, by three Newton steps. */
static int32_t twice_logistic(int32_t x, int32_t integer_bits) {
  const int32_t half = (exp_q15(x < 0 ? x : -x, integer_bits) + 32768) / 2;
  int32_t estimate = 23130 + multiply_q15(half, -15420);
  for (int step = 0; step < 3; ++step)
    estimate += within(multiply_q15(estimate, 0x2000 - multiply_q15(half, estimate)) * 4, 32767);
  return estimate;
}

/* From Q3.12 to Q0.15. */
INLINE int32_t logistic_q15(int32_t x) {
  const int32_t upper = within(twice_logistic(x, 3) * 2, 32767);
  return x == 0 ? 0x4000 : x > 0 ? upper : 32767 - upper;
}

INLINE int32_t tanh_q15(int32_t x, int32_t integer_bits) {
  const int32_t size = within((twice_logistic(x, integer_bits + 1) - 0x2000) * 4, 32767);
  return x == 0 ? 0 : x > 0 ? size : -size;
}

/* 1 / sqrt(x), by five Newton steps from 1 in Q3.28. */
static Multiplier inverse_root(int32_t x) {
  int32_t shift = 11, estimate = INT32_C(1) << 28;
  if (x <= 1) return (Multiplier){INT32_MAX, 0};
  for (; x >= INT32_C(1) << 29; x /= 4) ++shift;
  for (; x < INT32_C(1) << 27; x *= 4) --shift;
  for (int step = 0; step < 5; ++step) {
    const int32_t cube = saturate((int64_t)multiply_q31(multiply_q31(estimate, estimate), estimate) * 64);
    estimate = saturate(
        (int64_t)(multiply_q31(INT32_C(3) << 27, estimate) - multiply_q31(shift_right_rounded(x >> 1, 1), cube)) * 8);
  }
  estimate = multiply_q31(estimate, 1518500250);
  return shift < 0 ? (Multiplier){saturate((int64_t)estimate << -shift), 0} : (Multiplier){estimate, -shift};
}
