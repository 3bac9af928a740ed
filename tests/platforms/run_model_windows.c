/* run_model MODEL BACKENDS: runs a model on two threads, on the working folder's files shapes and inputN, and writes
 * outputN. It prints the backend of each node. */
#include <hone/hone.h>
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

static void check(HoneStatus status) {
  if (status == HONE_OK) return;
  fprintf(stderr, "error: %s\n", hone_last_error());
  exit(1);
}

static FILE* open_port(const char* kind, size_t position, const char* mode) {
  char name[32];
  snprintf(name, sizeof name, "%s%d", kind, (int)position);
  return fopen(name, mode);
}

int wmain(int count, wchar_t** wide) {
  static char words[3][4096];
  if (count != 3) return 2;
  for (int at = 1; at < 3; ++at) WideCharToMultiByte(CP_UTF8, 0, wide[at], -1, words[at], sizeof words[at], NULL, NULL);
  HoneModel* model = NULL;
  HoneOptions* options = NULL;
  HoneEngine* engine = NULL;
  HoneShape shapes[64];
  HoneTensor tensor;
  check(hone_model_load(words[1], &model));
  check(hone_options_new(&options));
  check(hone_options_set_threads(options, 2));
  check(hone_options_set_backend(options, words[2]));
  check(hone_options_set_input_shapes(options, shapes, fread(shapes, sizeof *shapes, 64, fopen("shapes", "rb"))));
  check(hone_engine_new(model, options, &engine));
  for (size_t at = 0; at < hone_engine_input_count(engine); ++at) {
    check(hone_engine_input(engine, at, &tensor));
    if (fread(tensor.data, 1, tensor.bytes, open_port("input", at, "rb")) != tensor.bytes) return 2;
  }
  check(hone_engine_run(engine));
  for (size_t at = 0; at < hone_engine_output_count(engine); ++at) {
    check(hone_engine_output(engine, at, &tensor));
    fwrite(tensor.data, 1, tensor.bytes, open_port("output", at, "wb"));
  }
  const HonePlacement* nodes = NULL;
  size_t node_count = 0;
  check(hone_engine_placement(engine, &nodes, &node_count));
  for (size_t at = 0; at < node_count; ++at) puts(nodes[at].backend);
  hone_engine_free(engine);
  hone_options_free(options);
  hone_model_free(model);
  return 0;
}
