/* A plug-in that takes a layer only with constant float32 weights, and logs what it is asked. Macros make it faulty. */
#include <hone/backend_plugin.h>
#include <stdio.h>
#include <string.h>

#ifndef VERSION
#define VERSION HONE_BACKEND_VERSION
#endif
#ifndef OPEN_FAILURE
#define OPEN_FAILURE NULL
#endif
#ifndef PREPARE_FAILURE
#define PREPARE_FAILURE NULL
#endif

static const char* declines(const HonePart* part) {
  const HoneNode* node = &part->nodes[0];
  fprintf(stderr, "asked %s\n", node->op);
  if (strcmp(node->op, "DEQUANTIZE") == 0 || strcmp(node->op, "DENSIFY") == 0) return "it expands nothing";
  if (strstr(node->op, "CONV") == NULL && strcmp(node->op, "FULLY_CONNECTED") != 0) return NULL;
  const size_t bias = strcmp(node->op, "TRANSPOSE_CONV") == 0 ? 3 : 2;
  for (size_t index = 1; index < node->input_count; index += bias - 1) {
    const HoneTensor* tensor = &part->tensors[node->inputs[index]];
    if (tensor->data == NULL || tensor->type != HONE_FLOAT32) return "it needs constant float32 weights";
  }
  return NULL;
}

static const char* prepare(const HonePart* part, void** prepared) {
  fprintf(stderr, "prepared %zu\n", part->node_count);
  *prepared = NULL;
  return PREPARE_FAILURE;
}

static const char* run(void* prepared, const void* const* inputs, void* const* outputs) {
  (void)prepared, (void)inputs, (void)outputs;
  return "it only records";
}

static void release(void* prepared) {
  (void)prepared;
  fputs("released\n", stderr);
}

const char* hone_backend_open(const HoneBackend** backend) {
  static const HoneBackend recorder = {VERSION, "a recorder", 0, 0, declines, prepare, run, release};
  *backend = &recorder;
  return OPEN_FAILURE;
}
