/* A function of each element. */
#include "elementwise.h"

typedef struct {
  const Tensor* input;
  const Tensor* output;
  int32_t count;
  FormTerms terms;
} FORM(Layer);

static void FORM(kernel)(const void* given, uint8_t* arena, int32_t row, void* scratch) {
  const FORM(Layer)* layer = given;
  const FormTerms terms = layer->terms;
  const Element* input = source_row(layer->input, arena, row);
  Result* output = target_row(layer->output, arena, row);
  (void)scratch;
  for (int32_t left = layer->count; left > 0; --left) *output++ = (Result)FUNCTION(&terms, *input++);
}
