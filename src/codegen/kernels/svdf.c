/* SVDF. Each filter remembers its last `memory` features; a unit weighs those of its `rank` filters. */
#include "base.h"

/* Element is the type of the state, and Result that of the input and the output. */
typedef struct {
  const Tensor* input;
  const Tensor* output;
  const Tensor* state;
  const Result* feature_weights;
  const Element* time_weights;
  int32_t batches;
  int32_t depth;
  int32_t units;
  int32_t rank;
  int32_t memory;
#if IS_FLOAT
  const float* bias;
  RealRange range;
#else
  const int32_t* bias;
  Range range;
  int32_t input_zero_point;
  Multiplier to_state;
  Multiplier to_output;
  Range state_range;
#endif
} FORM(Layer);

static void FORM(kernel)(const void* given, uint8_t* arena, int32_t row, void* scratch) {
  const FORM(Layer)* layer = given;
  const int32_t span = layer->rank * layer->memory;
  const Result* input = source_row(layer->input, arena, row);
  Element* state = target_row(layer->state, arena, row);
  Result* output = target_row(layer->output, arena, row);
  (void)scratch;
  for (int32_t batch = 0; batch < layer->batches; ++batch, input += layer->depth) {
    memmove(state, state + 1, (size_t)(layer->units * span - 1) * sizeof(Element));
    for (int32_t filter = 0; filter < layer->units * layer->rank; ++filter) {
      const Result* weights = layer->feature_weights + filter * layer->depth;
      Element* newest = state + (filter + 1) * layer->memory - 1;
      Sum sum = 0;
#if IS_FLOAT
      for (int32_t at = 0; at < layer->depth; ++at) sum += input[at] * weights[at];
      *newest = sum;
#else
      for (int32_t at = 0; at < layer->depth; ++at) sum += (Sum)((input[at] - layer->input_zero_point) * weights[at]);
      *newest = (Element)store(scale((int32_t)sum, layer->to_state), layer->state_range);
#endif
    }
    for (int32_t unit = 0; unit < layer->units; ++unit, state += span) {
      const Element* weights = layer->time_weights + unit * span;
      Sum sum = (Sum)layer->bias[unit];
#if IS_FLOAT
      for (int32_t at = 0; at < span; ++at) sum += state[at] * weights[at];
      *output++ = store_real(sum, layer->range);
#else
      for (int32_t at = 0; at < span; ++at) sum += (Sum)(state[at] - layer->state_range.zero_point) * (Sum)weights[at];
      *output++ = (Result)store(scale((int32_t)sum, layer->to_output), layer->range);
#endif
    }
  }
}
