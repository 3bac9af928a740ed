/* Prints the best class of each sample in the host's file samples.bin, which holds raw inputs one after another. */
#include <stdio.h>

#include "model.h"

static model_arena arena;

int main(void) {
  FILE* samples = fopen("samples.bin", "rb");
  if (!samples) {
    perror("samples.bin");
    return 1;
  }
  model_reset(&arena, sizeof arena);
  while (fread(model_input_0(&arena), MODEL_INPUT_0_BYTES, 1, samples) == 1) {
    model_run(&arena);
    int best = 0;
    for (int at = 1; at < MODEL_OUTPUT_0_COUNT; ++at) {
      if (model_output_0(&arena)[at] > model_output_0(&arena)[best]) best = at;
    }
    printf("%d\n", best);
  }
  return 0;
}
