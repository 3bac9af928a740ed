/* DEPTHWISE_CONV_2D. The weights are [y, x, output channel]. */
#include "dsp.h"
#include "linear.h"
#include "window.h"

typedef struct {
  Window window;
  FORM(Linear) linear;
} FORM(Layer);

#if USES_DSP && IS_INT8
/* Does four channels at a time, and returns how many that were. The scratch memory lists the taps inside the image. */
static int32_t FORM(by_fours)(const FORM(Layer) * layer, uint8_t* arena, Taps ys, Taps xs, const int8_t** taps,
                              Result* output) {
  const Window* window = &layer->window;
  const FORM(Linear) linear = layer->linear;
  const int32_t channels = window->output_channels;
  const uint32_t offset = both_halves(-linear.input_zero_point);
  const int8_t** end = taps;
  int32_t channel = 0;
  for (int32_t y = ys.begin; y < ys.end; ++y, ys.cell += window->y.dilation) {
    const int8_t* input = source_row(window->input, arena, ys.cell);
    for (int32_t tap = xs.begin, cell = xs.cell; tap < xs.end; ++tap, cell += window->x.dilation) {
      *end++ = input + cell * channels;
      *end++ = linear.weights + (y * window->x.taps + tap) * channels;
    }
  }
  for (; channel + 4 <= channels; channel += 4) {
    uint32_t a = 0, b = 0, c = 0, d = 0;
    for (const int8_t** tap = taps; tap != end; tap += 2) {
      const uint32_t inputs = load_word(tap[0] + channel), weights = load_word(tap[1] + channel);
      uint32_t x = even_bytes_plus(inputs, offset), w = even_bytes(weights);
      a = add_low_product(x, w, a);
      c = add_high_product(x, w, c);
      x = odd_bytes_plus(inputs, offset), w = odd_bytes(weights);
      b = add_low_product(x, w, b);
      d = add_high_product(x, w, d);
    }
    output[channel] = FORM(finish)(&linear, a, channel);
    output[channel + 1] = FORM(finish)(&linear, b, channel + 1);
    output[channel + 2] = FORM(finish)(&linear, c, channel + 2);
    output[channel + 3] = FORM(finish)(&linear, d, channel + 3);
  }
  return channel;
}
#endif

static void FORM(kernel)(const void* given, uint8_t* arena, int32_t row, void* scratch) {
  const FORM(Layer)* layer = given;
  const Window* window = &layer->window;
  const FORM(Linear) linear = layer->linear;
  const Taps ys = find_rows(window, row);
  const int32_t channels = window->output_channels, multiplier = channels / window->input_channels;
  const int32_t step = window->x.dilation * window->input_channels;
  Result* output = target_row(window->output, arena, row);
  (void)scratch;
  for (int32_t x = 0; x < window->x.output; ++x, output += channels) {
    const Taps xs = find_taps(&window->x, x);
    int32_t channel = 0;
#if USES_DSP && IS_INT8
    if (multiplier == 1) channel = FORM(by_fours)(layer, arena, ys, xs, scratch, output);
#endif
    for (; channel < channels; ++channel) {
      const int32_t first = xs.cell * window->input_channels + channel / multiplier;
      Sum sum = 0;
      for (int32_t y = ys.begin, line = ys.cell; y < ys.end; ++y, line += window->y.dilation) {
        const Element* input = source_row(window->input, arena, line);
        const Weight* weights = linear.weights + y * window->x.taps * channels + channel;
        for (int32_t tap = xs.begin, at = first; tap < xs.end; ++tap, at += step)
          sum += FORM(product)(&linear, input[at], weights[tap * channels]);
      }
      output[channel] = FORM(finish)(&linear, sum, channel);
    }
  }
}
