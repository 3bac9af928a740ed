/* Prints the best class for a raw input file:  classify MODEL INPUT
 * The model has one input, and its first output holds float scores. */

#include <hone/hone.h>
#include <stdio.h>
#include <stdlib.h>

static void check(HoneStatus status) {
  if (status == HONE_OK) return;
  fprintf(stderr, "error: %s\n", hone_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  HoneModel* model = NULL;
  HoneEngine* engine = NULL;
  check(hone_model_load(argv[1], &model));
  check(hone_engine_new(model, NULL, &engine));
  hone_model_free(model);

  /* The buffers stay where they are, so they are fetched once. */
  HoneTensor input;
  HoneTensor output;
  check(hone_engine_input(engine, 0, &input));
  check(hone_engine_output(engine, 0, &output));
  FILE* file = fopen(argv[2], "rb");
  if (file == NULL || fread(input.data, 1, input.bytes, file) != input.bytes) {
    fprintf(stderr, "error: %s: cannot read %zu bytes\n", argv[2], input.bytes);
    return 1;
  }
  fclose(file);

  check(hone_engine_run(engine));
  const float* scores = output.data;
  size_t best = 0;
  for (size_t index = 1; index < output.bytes / sizeof(float); ++index) {
    if (scores[index] > scores[best]) best = index;
  }
  printf("%s: %zu\n", output.name, best);
  hone_engine_free(engine);
  return 0;
}
