/* A function of two elements, with broadcasting. */
#include "elementwise.h"

typedef struct {
  const Tensor* inputs[2];
  /* 0 for an input whose one row serves all of the output's. */
  int32_t row_steps[2];
  const Tensor* output;
  const Walk* walk;
  FormTerms terms;
} FORM(Layer);

static void FORM(kernel)(const void* given, uint8_t* arena, int32_t row, void* scratch) {
  const FORM(Layer)* layer = given;
  const FormTerms terms = layer->terms;
  const Walk run = layer->walk[0];
  const Element* left = source_row(layer->inputs[0], arena, row * layer->row_steps[0]);
  const Weight* right = source_row(layer->inputs[1], arena, row * layer->row_steps[1]);
  Result* output = target_row(layer->output, arena, row);
  int32_t at[2];
  (void)scratch;
  for (int32_t number = 0; locate(layer->walk, number, at); ++number) {
    for (int32_t index = 0; index < run.size; ++index)
      *output++ = (Result)FUNCTION(&terms, left[at[0] + index * run.steps[0]], right[at[1] + index * run.steps[1]]);
  }
}
