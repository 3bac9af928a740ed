/* Gathers slices at indices of the run, whose type is Element. A run cannot fail, so an index outside gives zero bytes.
 */
#include "base.h"

typedef struct {
  const Tensor* input;
  const Tensor* indices;
  const Tensor* output;
  /* The places before the axis, and how many of them share a list of indices. */
  int32_t outer;
  int32_t outer_in_batch;
  int32_t size;
  int32_t count;
  int32_t slice_bytes;
} FORM(Layer);

static void FORM(kernel)(const void* given, uint8_t* arena, int32_t row, void* scratch) {
  const FORM(Layer)* layer = given;
  const size_t bytes = (size_t)layer->slice_bytes;
  const uint8_t* input = source_row(layer->input, arena, row);
  const Element* indices = source_row(layer->indices, arena, row);
  uint8_t* output = target_row(layer->output, arena, row);
  (void)scratch;
  for (int32_t outer = 0; outer < layer->outer; ++outer, input += (size_t)layer->size * bytes) {
    for (int32_t at = 0; at < layer->count; ++at, output += bytes) {
      const Element index = indices[outer / layer->outer_in_batch * layer->count + at];
      if (index >= 0 && index < layer->size) {
        memcpy(output, input + (size_t)index * bytes, bytes);
      } else {
        memset(output, 0, bytes);
      }
    }
  }
}
