/* Copies the elements whose condition has one truth, with broadcasting, and leaves the others. */
#include "base.h"

typedef struct {
  const Tensor* conditions;
  const Tensor* input;
  const Tensor* output;
  int32_t truth;
  const Walk* walk;
} FORM(Layer);

static void FORM(kernel)(const void* given, uint8_t* arena, int32_t row, void* scratch) {
  const FORM(Layer)* layer = given;
  const Walk run = layer->walk[0];
  const uint8_t* conditions = source_row(layer->conditions, arena, row);
  const Element* input = source_row(layer->input, arena, row);
  Element* output = target_row(layer->output, arena, row);
  int32_t at[2];
  (void)scratch;
  for (int32_t number = 0; locate(layer->walk, number, at); ++number) {
    for (int32_t index = 0; index < run.size; ++index, ++output) {
      if ((conditions[at[0] + index * run.steps[0]] != 0) == layer->truth)
        *output = input[at[1] + index * run.steps[1]];
    }
  }
}
