/* TRANSPOSE_CONV. The window slides over the output, and has a place for each pixel of the input. */
#include "linear.h"
#include "window.h"

typedef struct {
  Window window;
  FORM(Linear) linear;
} FORM(Layer);

static void FORM(kernel)(const void* given, uint8_t* arena, int32_t row, void* scratch) {
  const FORM(Layer)* layer = given;
  const Window* window = &layer->window;
  const WindowAxis *ys = &window->y, *xs = &window->x;
  const int32_t depth = window->input_channels, top = row % ys->input + ys->padding;
  Result* output = target_row(window->output, arena, row);
  (void)scratch;
  for (int32_t left = xs->padding; left < xs->padding + xs->input; ++left) {
    for (int32_t channel = 0; channel < window->output_channels; ++channel) {
      Sum sum = 0;
      for (int32_t y = top % ys->stride; y < ys->taps && y <= top; y += ys->stride) {
        const int32_t line = (top - y) / ys->stride;
        if (line >= ys->output) continue;
        for (int32_t x = left % xs->stride; x < xs->taps && x <= left; x += xs->stride) {
          const int32_t cell = (left - x) / xs->stride;
          const Element* input = source_row(window->input, arena, row / ys->input * ys->output + line);
          const Weight* weights = layer->linear.weights + ((channel * ys->taps + y) * xs->taps + x) * depth;
          for (int32_t index = 0; cell < xs->output && index < depth; ++index)
            sum += FORM(product)(&layer->linear, input[cell * depth + index], weights[index]);
        }
      }
      *output++ = FORM(finish)(&layer->linear, sum, channel);
    }
  }
}
