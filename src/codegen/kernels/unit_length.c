/* L2_NORMALIZATION of each of the `lines` of a row. */
#include "fixed.h"

typedef struct {
  const Tensor* input;
  const Tensor* output;
  int32_t lines;
  int32_t depth;
#if !IS_FLOAT
  int32_t zero_point;
  Range range;
#endif
} FORM(Layer);

static void FORM(kernel)(const void* given, uint8_t* arena, int32_t row, void* scratch) {
  const FORM(Layer)* layer = given;
  const Element* input = source_row(layer->input, arena, row);
  Result* output = target_row(layer->output, arena, row);
  (void)scratch;
  for (int32_t line = 0; line < layer->lines; ++line, input += layer->depth) {
#if IS_FLOAT
    float squares = 0;
    for (int32_t at = 0; at < layer->depth; ++at) squares += input[at] * input[at];
    const float length = sqrtf(squares) < 1e-6f ? 1e-6f : sqrtf(squares);
    for (int32_t at = 0; at < layer->depth; ++at) *output++ = input[at] / length;
#else
    const int32_t zero = layer->zero_point;
    int64_t squares = 0;
    for (int32_t at = 0; at < layer->depth; ++at) squares += (input[at] - zero) * (input[at] - zero);
    /* The two types apply the output's scale at different points, which shows in their rounding. */
    Multiplier inverse = inverse_root(saturate(squares));
    inverse.exponent += IS_INT8 ? 7 : 0;
    for (int32_t at = 0; at < layer->depth; ++at)
      *output++ = (Result)store(scale((input[at] - zero) * (IS_INT8 ? 1 : 128), inverse), layer->range);
#endif
  }
}
