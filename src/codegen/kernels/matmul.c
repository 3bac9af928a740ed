/* BATCH_MATMUL. Each run of the walk is the sum of one result. */
#include "linear.h"

typedef struct {
  const Tensor* inputs[2];
  const Tensor* output;
  const Walk* walk;
  FORM(Linear) linear;
} FORM(Layer);

static void FORM(kernel)(const void* given, uint8_t* arena, int32_t row, void* scratch) {
  const FORM(Layer)* layer = given;
  const Walk run = layer->walk[0];
  const Element *left = source_row(layer->inputs[0], arena, row), *right = source_row(layer->inputs[1], arena, row);
  Result* output = target_row(layer->output, arena, row);
  int32_t at[2];
  (void)scratch;
  for (int32_t result = 0; locate(layer->walk, result, at); ++result) {
    Sum sum = 0;
    for (int32_t index = 0; index < run.size; ++index, at[0] += run.steps[0], at[1] += run.steps[1]) {
#if IS_FLOAT
      sum += left[at[0]] * right[at[1]];
#else
      sum += (Sum)((left[at[0]] - layer->linear.input_zero_point) * (right[at[1]] - layer->linear.weight_zero_point));
#endif
    }
    output[result] = FORM(finish)(&layer->linear, sum, 0);
  }
}
