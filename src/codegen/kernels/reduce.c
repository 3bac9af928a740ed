/* Sums, means and extremes, and the positions of extremes. `kept` walks to the first element of each result, one run
 * for each, and `reduced` on from there. */
#include "base.h"

typedef struct {
  const Tensor* input;
  const Tensor* output;
  const Walk* kept;
  const Walk* reduced;
  /* 1 finds the largest and -1 the smallest; 0 adds. */
  int32_t direction;
  int32_t gives_position;
#if IS_FLOAT
  float divisor;
#else
  int32_t saturates;
  int64_t offset;
  Multiplier multiplier;
  Range range;
#endif
} FORM(Layer);

static void FORM(kernel)(const void* given, uint8_t* arena, int32_t row, void* scratch) {
  const FORM(Layer)* layer = given;
  const Element* input = source_row(layer->input, arena, row);
  Result* output = target_row(layer->output, arena, row);
  int32_t first[2], at[2];
  (void)scratch;
  for (int32_t result = 0; locate(layer->kept, result, first); ++result) {
    Element best = input[first[0]];
    int32_t position = 0;
#if IS_FLOAT
    float sum = 0, lost = 0;
#else
    int64_t sum = layer->offset;
#endif
    for (int32_t number = 0; locate(layer->reduced, number, at); ++number) {
      for (int32_t index = 0; index < layer->reduced[0].size; ++index) {
        const Element x = input[first[0] + at[0] + index * layer->reduced[0].steps[0]];
        if (layer->direction > 0 ? x > best : x < best) best = x, position = index;
#if IS_FLOAT
        /* The host adds in double, which a microcontroller is slow at; this keeps what each addition rounds off. */
        const float next = sum + x;
        if (isfinite(next)) lost += fabsf(sum) >= fabsf(x) ? sum - next + x : x - next + sum;
        sum = next;
#else
        sum += x;
#endif
      }
    }
    if (layer->direction != 0) {
      output[result] = layer->gives_position ? (Result)position : (Result)best;
      continue;
    }
#if IS_FLOAT
    output[result] = (Result)((sum + lost) / layer->divisor);
#else
    output[result] =
        (Result)store(scale(layer->saturates ? saturate(sum) : (int32_t)sum, layer->multiplier), layer->range);
#endif
  }
}
