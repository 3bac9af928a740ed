/* Moves runs of bytes as a table says: for each run of the output, which of the input's it is, or -1 for none. */
#include "base.h"

typedef struct {
  const Tensor* input;
  const Tensor* output;
  const int32_t* sources;
  int32_t run_bytes;
  int32_t input_runs_in_row;
  int32_t output_runs_in_row;
} FORM(Layer);

static void FORM(kernel)(const void* given, uint8_t* arena, int32_t row, void* scratch) {
  const FORM(Layer)* layer = given;
  uint8_t* output = target_row(layer->output, arena, row);
  (void)scratch;
  for (int32_t run = 0; run < layer->output_runs_in_row; ++run, output += layer->run_bytes) {
    const int32_t source = layer->sources[row * layer->output_runs_in_row + run];
    if (source < 0) continue;
    memcpy(output,
           (const uint8_t*)source_row(layer->input, arena, source / layer->input_runs_in_row) +
               source % layer->input_runs_in_row * layer->run_bytes,
           (size_t)layer->run_bytes);
  }
}
