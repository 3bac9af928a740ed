/* RESIZE_BILINEAR. */
#include "base.h"

/* An output row or column as a blend of two of the input's. An integer weight of 1024 is 1. */
typedef struct {
  int32_t first;
  int32_t second;
#if IS_FLOAT
  float weight;
#else
  int32_t weight;
#endif
} FORM(Blend);

typedef struct {
  const Tensor* input;
  const Tensor* output;
  const void* rows;
  const void* columns;
  int32_t width;
  int32_t channels;
} FORM(Layer);

#if IS_FLOAT
INLINE float FORM(mix)(float first, float second, float weight) { return first * (1 - weight) + second * weight; }
#else
INLINE int64_t FORM(mix)(int64_t first, int64_t second, int32_t weight) {
  return first * 1024 + (second - first) * weight;
}
#endif

static void FORM(kernel)(const void* given, uint8_t* arena, int32_t row, void* scratch) {
  const FORM(Layer)* layer = given;
  const FORM(Blend) y = ((const FORM(Blend)*)layer->rows)[row];
  const Element *upper = source_row(layer->input, arena, y.first), *lower = source_row(layer->input, arena, y.second);
  Result* output = target_row(layer->output, arena, row);
  (void)scratch;
  for (int32_t column = 0; column < layer->width; ++column) {
    const FORM(Blend) x = ((const FORM(Blend)*)layer->columns)[column];
    for (int32_t channel = 0; channel < layer->channels; ++channel) {
      const int32_t left = x.first * layer->channels + channel, right = x.second * layer->channels + channel;
#if IS_FLOAT
      *output++ =
#else
      const int64_t sum =
#endif
          FORM(mix)(FORM(mix)(upper[left], upper[right], x.weight), FORM(mix)(lower[left], lower[right], x.weight),
                    y.weight);
#if !IS_FLOAT
      *output++ = (Result)((sum + (sum > 0 ? 0x80000 : -0x80000)) / 0x100000);
#endif
    }
  }
}
