/* What the functions of functions.h are given beside their operands. Each takes what it needs. */
#include "base.h"

typedef struct {
  RealRange range;
  float factor;
} RealTerms;

typedef struct {
  int32_t zero_points[2];
  /* Those of the two operands, and that of the result. */
  Multiplier multipliers[3];
  int32_t shift;
  Range range;
  const void* table;
  float scale;
} Terms;

/* Straight segments between 513 knots. */
INLINE int32_t interpolate(const int16_t* knots, int32_t x) {
  const int16_t* knot = knots + 256 + (x >> 7);
  return (int16_t)(knot[0] + (((knot[1] - knot[0]) * (x & 127) + 64) >> 7));
}

INLINE int32_t rescaled(const Terms* terms, int operand, int32_t x) {
  return scale((x - terms->zero_points[operand]) * (INT32_C(1) << terms->shift), terms->multipliers[operand]);
}

INLINE int32_t finished(const Terms* terms, int32_t x) { return store(scale(x, terms->multipliers[2]), terms->range); }
