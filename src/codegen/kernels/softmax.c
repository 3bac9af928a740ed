/* SOFTMAX along each of the `lines` of a row. */
#include "elementwise.h"

typedef struct {
  const Tensor* input;
  const Tensor* output;
  int32_t lines;
  int32_t depth;
#if IS_FLOAT
  float beta;
#elif IS_INT16
  Multiplier to_exponent;
  const int16_t* exponential;
  const int16_t* reciprocal;
#else
  /* In Q0.31, by the distance below the largest value. */
  const int32_t* exponentials;
  int32_t lowest;
#endif
} FORM(Layer);

#if IS_FLOAT
INLINE void FORM(share_out)(const FORM(Layer) * layer, const float* input, float largest, float* output) {
  float sum = 0;
  for (int32_t at = 0; at < layer->depth; ++at) sum += output[at] = expf((input[at] - largest) * layer->beta);
  for (int32_t at = 0; at < layer->depth; ++at) output[at] /= sum;
}
#else
INLINE int32_t FORM(top_bit)(int64_t x) {
  int32_t bit = 0;
  while ((x >>= 1) != 0) ++bit;
  return bit;
}

#if IS_INT16
INLINE void FORM(share_out)(const FORM(Layer) * layer, const Element* input, int32_t largest, Result* output) {
  int64_t sum = 0;
  for (int32_t at = 0; at < layer->depth; ++at) {
    const int32_t exponent = scale(input[at] - largest, layer->to_exponent);
    sum += output[at] = (Result)interpolate(layer->exponential, (exponent < -65535 ? -65535 : exponent) + 32767);
  }
  const int32_t top = FORM(top_bit)(sum), fraction = (int32_t)(((sum << 17 >> top) + 1) >> 1) - 0x18000;
  const int64_t inverse = interpolate(layer->reciprocal, fraction < 32767 ? fraction : 32767);
  for (int32_t at = 0; at < layer->depth; ++at) {
    const int64_t share = (output[at] * inverse + ((int64_t)1 << (top - 1))) >> top;
    output[at] = (Result)(share < 0 ? 0 : share > 32767 ? 32767 : share);
  }
}
#else
/* 1 / (1 + x) in Q0.31, by three Newton steps from 48/17 - 32/17 * (1 + x) / 2. */
INLINE int32_t FORM(reciprocal)(int32_t x) {
  const int32_t half = (int32_t)(((int64_t)x + 0x80000000) / 2);
  int32_t estimate = 1515870810 + multiply_q31(half, -1010580540);
  for (int step = 0; step < 3; ++step)
    estimate += saturate((int64_t)multiply_q31(estimate, 0x20000000 - multiply_q31(half, estimate)) * 4);
  return saturate((int64_t)estimate * 2);
}

INLINE void FORM(share_out)(const FORM(Layer) * layer, const Element* input, int32_t largest, Result* output) {
  const int32_t bits = 8 * sizeof(Result), highest = (INT32_C(1) << bits) - 1;
  int64_t sum = 0;
  for (int32_t at = 0; at < layer->depth; ++at)
    sum += shift_right_rounded(layer->exponentials[largest - input[at]], 12);
  const int32_t top = FORM(top_bit)(sum), shift = 12 + top - bits;
  const int32_t inverse = FORM(reciprocal)((int32_t)(((sum - ((int64_t)1 << top)) << (62 - top)) >> 31));
  for (int32_t at = 0; at < layer->depth; ++at) {
    const int32_t product = multiply_q31(layer->exponentials[largest - input[at]], inverse);
    const int32_t share = shift > 31 ? 0 : shift_right_rounded(product, shift);
    output[at] = (Result)((share < highest ? share : highest) + layer->lowest);
  }
}
#endif
#endif

static void FORM(kernel)(const void* given, uint8_t* arena, int32_t row, void* scratch) {
  const FORM(Layer)* layer = given;
  const Element* input = source_row(layer->input, arena, row);
  Result* output = target_row(layer->output, arena, row);
  (void)scratch;
  for (int32_t line = 0; line < layer->lines; ++line, input += layer->depth, output += layer->depth) {
    Element largest = input[0];
    for (int32_t at = 1; at < layer->depth; ++at) largest = input[at] > largest ? input[at] : largest;
    FORM(share_out)(layer, input, largest, output);
  }
}
