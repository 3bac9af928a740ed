/* FULLY_CONNECTED. The weights are [unit, depth], and a row of the input has `vectors` of that depth. */
#include "dsp.h"
#include "linear.h"

typedef struct {
  const Tensor* input;
  const Tensor* output;
  int32_t vectors;
  int32_t depth;
  int32_t units;
  FORM(Linear) linear;
} FORM(Layer);

#if !IS_FLOAT
typedef char FORM(needs_doubles_of_64_bits)[sizeof(double) == 8 ? 1 : -1];

/* Scales in double and rounds once, as LiteRT's reference does. */
INLINE Result FORM(finish_once)(const FORM(Linear) * linear, Sum sum, int32_t unit) {
  const Sum biased = sum + linear->bias[unit];
  const double whole = IS_INT16 && linear->has_wide_sums ? (double)(int64_t)biased : (double)(int32_t)biased;
  const double size = fabs(whole * linear->factors[unit * linear->factor_step]);
  int32_t steps = size < 0x1p20 ? (int32_t)size : INT32_C(1) << 20;
  if (size >= steps + 0.5) ++steps;
  return (Result)store((whole < 0) != (linear->factors[unit * linear->factor_step] < 0) ? -steps : steps,
                       linear->range);
}
#endif

static void FORM(kernel)(const void* given, uint8_t* arena, int32_t row, void* scratch) {
  const FORM(Layer)* layer = given;
  const FORM(Linear) linear = layer->linear;
  const int32_t depth = layer->depth;
  const Element* input = source_row(layer->input, arena, row);
  Result* output = target_row(layer->output, arena, row);
  (void)scratch;
  for (int32_t vector = 0; vector < layer->vectors; ++vector, input += depth) {
    for (int32_t unit = 0; unit < layer->units; ++unit) {
      const Weight* weights = linear.weights + unit * depth;
      const Element *from = input, *const end = input + depth;
      Sum sum = 0;
#if USES_DSP && IS_INT8
      const uint32_t offset = both_halves(-linear.input_zero_point);
      for (const Element* last = input + (depth & ~3); from != last; from += 4, weights += 4) {
        const uint32_t x = load_word(from), w = load_word(weights);
        sum = add_products(even_bytes_plus(x, offset), even_bytes(w), sum);
        sum = add_products(odd_bytes_plus(x, offset), odd_bytes(w), sum);
      }
#endif
      while (from != end) sum += FORM(product)(&linear, *from++, *weights++);
#if IS_FLOAT
      *output++ = FORM(finish)(&linear, sum, unit);
#else
      *output++ = sizeof(Weight) == 1 || linear.factors ? FORM(finish_once)(&linear, sum, unit)
                                                        : FORM(finish)(&linear, sum, unit);
#endif
    }
  }
}
