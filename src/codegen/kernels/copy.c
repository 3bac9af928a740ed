/* Copies a block between two strided layouts. All is counted in bytes, and the runs are dense. */
#include "base.h"

typedef struct {
  const Tensor* input;
  const Tensor* output;
  int32_t starts[2];
  /* 0 if one row of the input serves all of the output's. */
  int32_t row_step;
  const Walk* walk;
} FORM(Layer);

static void FORM(kernel)(const void* given, uint8_t* arena, int32_t row, void* scratch) {
  const FORM(Layer)* layer = given;
  const uint8_t* input = (const uint8_t*)source_row(layer->input, arena, row * layer->row_step) + layer->starts[0];
  uint8_t* output = (uint8_t*)target_row(layer->output, arena, row) + layer->starts[1];
  int32_t at[2];
  (void)scratch;
  for (int32_t number = 0; locate(layer->walk, number, at); ++number)
    memcpy(output + at[1], input + at[0], (size_t)layer->walk[0].size);
}
