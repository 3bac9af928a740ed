/* CONV_2D. The weights are [output channel, y, x, channel of the group]. */
#include "dsp.h"
#include "linear.h"
#include "window.h"

typedef struct {
  Window window;
  int32_t groups;
  FORM(Linear) linear;
} FORM(Layer);

#if USES_DSP && IS_INT8
/* Two pixels meet two filters at a time. The scratch memory has both windows in 16 bits, without the zero point: for
 * each four cells, cells 0 and 2 and then 1 and 3 of the first window, and the same of the second. */
static void FORM(gather)(const FORM(Layer) * layer, uint8_t* arena, Taps ys, int32_t x, int32_t group, uint8_t* cells) {
  const Window* window = &layer->window;
  const int32_t depth = window->input_channels / layer->groups, zero = layer->linear.input_zero_point;
  const uint32_t offset = both_halves(-zero);
  const Taps xs = find_taps(&window->x, x);
  for (int32_t y = ys.begin; y < ys.end; ++y, ys.cell += window->y.dilation) {
    const int8_t* input = (const int8_t*)source_row(window->input, arena, ys.cell) + group * depth;
    for (int32_t tap = xs.begin, cell = xs.cell; tap < xs.end; ++tap, cell += window->x.dilation) {
      const int8_t* from = input + cell * window->input_channels;
      const int8_t* const end = from + depth;
      int32_t at = (y * window->x.taps + tap) * depth;
      if (depth % 4 == 0) {
        for (uint32_t* to = (uint32_t*)(void*)cells + at; from != end; from += 4, to += 4) {
          const uint32_t word = load_word(from);
          to[0] = even_bytes_plus(word, offset);
          to[1] = odd_bytes_plus(word, offset);
        }
      }
      for (; from != end; ++from, ++at) {
        const int16_t value = (int16_t)(*from - zero);
        memcpy(cells + (at & ~3) * 4 + (at & 1) * 4 + (at & 2), &value, 2);
      }
    }
  }
}

INLINE void FORM(multiply)(const uint32_t* cells, const uint32_t* end, const int8_t* first, const int8_t* second,
                           int pixels, uint32_t* sums) {
  uint32_t a = 0, b = 0, c = 0, d = 0;
  do {
    const uint32_t u = load_word(first), v = load_word(second);
    uint32_t left = cells[0], right = cells[2], weights = even_bytes(u);
    a = add_products(left, weights, a);
    if (pixels == 2) c = add_products(right, weights, c);
    weights = even_bytes(v);
    b = add_products(left, weights, b);
    if (pixels == 2) d = add_products(right, weights, d);
    left = cells[1], right = cells[3], weights = odd_bytes(u);
    a = add_products(left, weights, a);
    if (pixels == 2) c = add_products(right, weights, c);
    weights = odd_bytes(v);
    b = add_products(left, weights, b);
    if (pixels == 2) d = add_products(right, weights, d);
    first += 4, second += 4, cells += 4;
  } while (cells != end);
  sums[0] = a, sums[1] = b, sums[2] = c, sums[3] = d;
}

/* A function of its own, so that the loop has all the registers. The last filter is followed by three bytes to spare.
 */
static __attribute__((noinline)) void FORM(multiply_pixels)(const uint32_t* cells, const uint32_t* end,
                                                            const int8_t* first, const int8_t* second, int pixels,
                                                            uint32_t* sums) {
  if (pixels == 2) {
    FORM(multiply)(cells, end, first, second, 2, sums);
  } else {
    FORM(multiply)(cells, end, first, second, 1, sums);
  }
}

static void FORM(kernel)(const void* given, uint8_t* arena, int32_t row, void* scratch) {
  const FORM(Layer)* layer = given;
  const Window* window = &layer->window;
  const FORM(Linear) linear = layer->linear;
  const Taps ys = find_rows(window, row);
  const int32_t channels = window->output_channels, filters = channels / layer->groups;
  const int32_t length = window->y.taps * window->x.taps * (window->input_channels / layer->groups);
  const int32_t words = (length + 3) & ~3;
  Result* output = target_row(window->output, arena, row);
  for (int32_t x = 0; x < window->x.output; x += 2, output += 2 * channels) {
    const int pixels = x + 1 < window->x.output ? 2 : 1;
    const int32_t left = x * window->x.stride - window->x.padding;
    const int32_t right = left + window->x.stride + (window->x.taps - 1) * window->x.dilation;
    if (ys.end - ys.begin < window->y.taps || left < 0 || right >= window->x.input || length != words)
      memset(scratch, 0, (size_t)words * 4);
    for (int32_t group = 0; group < layer->groups; ++group) {
      for (int pixel = 0; pixel < pixels; ++pixel)
        FORM(gather)(layer, arena, ys, x + pixel, group, (uint8_t*)scratch + 8 * pixel);
      for (int32_t channel = group * filters, end = channel + filters; channel < end; channel += 2) {
        const int32_t other = channel + 1 < end ? channel + 1 : channel;
        uint32_t sums[4];
        FORM(multiply_pixels)
        (scratch, (const uint32_t*)scratch + words, linear.weights + channel * length, linear.weights + other * length,
         pixels, sums);
        output[channel] = FORM(finish)(&linear, sums[0], channel);
        output[other] = FORM(finish)(&linear, sums[1], other);
        if (pixels == 1) continue;
        output[channels + channel] = FORM(finish)(&linear, sums[2], channel);
        output[channels + other] = FORM(finish)(&linear, sums[3], other);
      }
    }
  }
}
#else
static void FORM(kernel)(const void* given, uint8_t* arena, int32_t row, void* scratch) {
  const FORM(Layer)* layer = given;
  const Window* window = &layer->window;
  const FORM(Linear) linear = layer->linear;
  const Taps ys = find_rows(window, row);
  const int32_t depth = window->input_channels / layer->groups, filters = window->output_channels / layer->groups;
  /* Taps that are neighbours in memory make one run. */
  const int is_dense = layer->groups == 1 && window->x.dilation == 1;
  Result* output = target_row(window->output, arena, row);
  (void)scratch;
  for (int32_t x = 0; x < window->x.output; ++x) {
    const Taps xs = find_taps(&window->x, x);
    const int32_t taps_in_run = is_dense ? xs.end - xs.begin : 1, run = taps_in_run * depth;
    for (int32_t channel = 0; channel < window->output_channels; ++channel) {
      Sum sum = 0;
      for (int32_t y = ys.begin, line = ys.cell; y < ys.end; ++y, line += window->y.dilation) {
        const Element* input = (const Element*)source_row(window->input, arena, line) + channel / filters * depth;
        const Weight* weights = linear.weights + (channel * window->y.taps + y) * window->x.taps * depth;
        for (int32_t tap = xs.begin, cell = xs.cell; tap < xs.end; tap += taps_in_run, cell += window->x.dilation) {
          const Element* from = input + cell * window->input_channels;
          const Weight* by = weights + tap * depth;
          for (int32_t index = 0; index < run; ++index) sum += FORM(product)(&linear, from[index], by[index]);
        }
      }
      *output++ = FORM(finish)(&linear, sum, channel);
    }
  }
}
#endif
