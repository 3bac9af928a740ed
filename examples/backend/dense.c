/* A backend for an accelerator that has one skill: fully connected layers on floats. Here plain loops stand in for it.
 */
#include <hone/backend_plugin.h>
#include <stdlib.h>
#include <string.h>

/* For each tensor of the part, memory of the device's own. */
typedef struct Prepared {
  const HonePart* part;
  float* buffers[];
} Prepared;

static int option_is(const HoneNode* node, const char* name, const char* text) {
  for (size_t index = 0; index < node->option_count; ++index) {
    if (strcmp(node->options[index].name, name) == 0) return strcmp(node->options[index].text, text) == 0;
  }
  return 0;
}

static const char* declines(const HonePart* part) {
  const HoneNode* node = &part->nodes[0];
  if (strcmp(node->op, "FULLY_CONNECTED") != 0) return "it runs only FULLY_CONNECTED";
  for (size_t index = 0; index < part->tensor_count; ++index) {
    if (part->tensors[index].type != HONE_FLOAT32) return "it runs only float32";
    if (part->tensors[index].bytes == 0) return "a tensor is empty";
  }
  if (part->tensors[node->inputs[1]].data == NULL) return "the weights are not constant";
  if (!option_is(node, "fused_activation_function", "NONE") && !option_is(node, "fused_activation_function", "RELU"))
    return "its only activation is RELU";
  return NULL;
}

static void release(void* handle) {
  Prepared* prepared = handle;
  for (size_t index = 0; index < prepared->part->tensor_count; ++index) free(prepared->buffers[index]);
  free(prepared);
}

static const char* prepare(const HonePart* part, void** handle) {
  Prepared* prepared = calloc(1, sizeof(Prepared) + part->tensor_count * sizeof(float*));
  if (prepared == NULL) return "out of memory";
  prepared->part = part;
  for (size_t index = 0; index < part->tensor_count; ++index) {
    const HoneTensor* tensor = &part->tensors[index];
    prepared->buffers[index] = malloc(tensor->bytes);
    if (prepared->buffers[index] == NULL) {
      release(prepared);
      return "out of memory";
    }
    if (tensor->data != NULL) memcpy(prepared->buffers[index], tensor->data, tensor->bytes);
  }
  *handle = prepared;
  return NULL;
}

static void run_layer(const Prepared* prepared, const HoneNode* node) {
  const HoneTensor* tensors = prepared->part->tensors;
  const size_t units = (size_t)tensors[node->inputs[1]].shape.sizes[0];
  const size_t depth = (size_t)tensors[node->inputs[1]].shape.sizes[1];
  const float* input = prepared->buffers[node->inputs[0]];
  const float* weights = prepared->buffers[node->inputs[1]];
  const float* bias = node->input_count > 2 && node->inputs[2] >= 0 ? prepared->buffers[node->inputs[2]] : NULL;
  const int rectifies = option_is(node, "fused_activation_function", "RELU");
  for (size_t index = 0; index < tensors[node->outputs[0]].bytes / sizeof(float); ++index) {
    const size_t row = index / units, unit = index % units;
    float sum = bias != NULL ? bias[unit] : 0;
    for (size_t at = 0; at < depth; ++at) sum += input[row * depth + at] * weights[unit * depth + at];
    prepared->buffers[node->outputs[0]][index] = rectifies && sum < 0 ? 0 : sum;
  }
}

static const char* run(void* handle, const void* const* inputs, void* const* outputs) {
  const Prepared* prepared = handle;
  const HonePart* part = prepared->part;
  for (size_t index = 0; index < part->input_count; ++index)
    memcpy(prepared->buffers[part->inputs[index]], inputs[index], part->tensors[part->inputs[index]].bytes);
  for (size_t index = 0; index < part->node_count; ++index) run_layer(prepared, &part->nodes[index]);
  for (size_t index = 0; index < part->output_count; ++index)
    memcpy(outputs[index], prepared->buffers[part->outputs[index]], part->tensors[part->outputs[index]].bytes);
  return NULL;
}

const char* hone_backend_open(const HoneBackend** backend) {
  static const HoneBackend dense = {.version = HONE_BACKEND_VERSION,
                                    .description = "an example, which runs fully connected layers",
                                    .declines = declines,
                                    .prepare = prepare,
                                    .run = run,
                                    .release = release};
  *backend = &dense;
  return NULL;
}
