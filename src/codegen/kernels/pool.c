/* AVERAGE_POOL_2D and MAX_POOL_2D. Padding takes no part. */
#include "window.h"

typedef struct {
  Window window;
  int32_t averages;
  FormRange range;
} FORM(Layer);

static void FORM(kernel)(const void* given, uint8_t* arena, int32_t row, void* scratch) {
#if IS_FLOAT
  typedef float Total;
#elif IS_INT16
  typedef int64_t Total;
#else
  typedef int32_t Total;
#endif
  const FORM(Layer)* layer = given;
  const Window* window = &layer->window;
  const Taps ys = find_rows(window, row);
  const int32_t channels = window->output_channels;
  Result* output = target_row(window->output, arena, row);
  (void)scratch;
  for (int32_t x = 0; x < window->x.output; ++x) {
    const Taps xs = find_taps(&window->x, x);
    const int32_t height = ys.end - ys.begin, width = xs.end - xs.begin, cells = height * width;
    for (int32_t channel = 0; channel < channels; ++channel) {
      Total total = layer->averages ? 0 : layer->range.low;
      for (int32_t y = 0; y < height; ++y) {
        const Element* input = (const Element*)source_row(window->input, arena, ys.cell + y) + xs.cell * channels;
        for (int32_t at = channel; at < width * channels; at += channels)
          total = layer->averages ? total + input[at] : input[at] > total ? input[at] : total;
      }
#if IS_FLOAT
      *output++ = store_real(layer->averages ? total / (float)cells : total, layer->range);
#else
      if (layer->averages) total = (total > 0 ? total + cells / 2 : total - cells / 2) / cells;
      *output++ = (Result)store((int32_t)total, layer->range);
#endif
    }
  }
}
