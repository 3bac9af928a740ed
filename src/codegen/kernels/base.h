/* What all kernels share.
 *
 * A kernel is pasted into the generated file once for each form in which the model uses it. Before it stand macros
 * for that form: FORM(name) makes a name its own, Element and Result are the types that it reads and writes, Weight
 * that of a second operand, Sum holds their sums, IS_FLOAT, IS_INT8, IS_UINT8 and IS_INT16 say what Element is,
 * FormRange and FormTerms are the structs that suit it, and FUNCTION is one of functions.h. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Wunused-function"
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static inline
#endif

#if defined(__ARM_FEATURE_SIMD32) && defined(__GNUC__) && !defined(__ARM_BIG_ENDIAN) && !defined(HONE_PORTABLE)
#define USES_DSP 1
#else
#define USES_DSP 0
#endif

/* The rows of a tensor lie one after another, in flash or in the arena, unless `rows` gives each a place of its own. */
typedef struct {
  const void* constant;
  const Index* rows;
  uint32_t start;
  uint32_t row_bytes;
} Tensor;

INLINE void* target_row(const Tensor* tensor, uint8_t* arena, int32_t row) {
  return arena + (tensor->rows ? tensor->rows[row] : tensor->start + (uint32_t)row * tensor->row_bytes);
}

INLINE const void* source_row(const Tensor* tensor, uint8_t* arena, int32_t row) {
  if (tensor->constant) return (const uint8_t*)tensor->constant + (uint32_t)row * tensor->row_bytes;
  return target_row(tensor, arena, row);
}

/* Computes one row of a layer. */
typedef void (*Kernel)(const void* layer, uint8_t* arena, int32_t row, void* scratch);

/* One axis of a walk through two layouts. A walk lists its axes from the innermost, and ends with one of size 0. */
typedef struct {
  int32_t size;
  int32_t steps[2];
} Walk;

/* Where the run of that number starts in each layout. Returns 0 if the walk has fewer runs. */
INLINE int locate(const Walk* axis, int32_t number, int32_t* starts) {
  starts[0] = starts[1] = 0;
  for (++axis; axis->size != 0; number /= axis->size, ++axis) {
    starts[0] += number % axis->size * axis->steps[0];
    starts[1] += number % axis->size * axis->steps[1];
  }
  return number == 0;
}

/* mantissa / 2^31 * 2^exponent */
typedef struct {
  int32_t mantissa;
  int32_t exponent;
} Multiplier;

typedef struct {
  int32_t zero_point;
  int32_t low;
  int32_t high;
} Range;

typedef struct {
  float low;
  float high;
} RealRange;

INLINE int32_t saturate(int64_t x) { return x < INT32_MIN ? INT32_MIN : x > INT32_MAX ? INT32_MAX : (int32_t)x; }

/* Halves round up. One of the two must be above INT32_MIN. */
INLINE int32_t multiply_q31(int32_t a, int32_t b) { return (int32_t)(((int64_t)a * b + (INT32_C(1) << 30)) >> 31); }

/* Halves round away from zero. The shift is 0 to 31. */
INLINE int32_t shift_right_rounded(int32_t x, int32_t shift) {
  const uint32_t mask = (UINT32_C(1) << shift) - 1;
  return (x >> shift) + (((uint32_t)x & mask) > (mask >> 1) + ((uint32_t)x >> 31));
}

INLINE int32_t scale(int32_t x, Multiplier by) {
  if (by.exponent > 0) return multiply_q31(saturate(x * ((int64_t)1 << by.exponent)), by.mantissa);
  return shift_right_rounded(multiply_q31(x, by.mantissa), -by.exponent);
}

/* The bounds are those of `x`, before the zero point is added. */
INLINE int32_t store(int32_t x, Range range) {
  return (x < range.low ? range.low : x > range.high ? range.high : x) + range.zero_point;
}

INLINE float store_real(float x, RealRange range) {
  return x < range.low ? range.low : x > range.high ? range.high : x;
}
