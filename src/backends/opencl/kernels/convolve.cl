// A convolution as a product whose left matrix is never built. An item has ROWS consecutive pixels. Padding is read
// from `zeros`. The third dimension counts groups, each of `depth` inputs and `width` outputs.
//
// DOTS        for very few outputs: an item has one channel, its vectors lie along the window, and weights are OHWI
// TRANSPOSED  the third dimension counts the phases of the stride. Each is a convolution that walks backwards with
//             every stride-th tap; `whole_y` and `whole_x` are the transposed window, which slides over the output.

#if DOTS
#undef PANEL
#define PANEL 1
INLINE void add_dots(vec sums[ROWS][VECTORS], Source lines[ROWS], Source weights, int count) {
  int at = 0;
  for (; at + LANES <= count; at += LANES) {
    const vec w = load(weights + at);
    UNROLLED(r, ROWS) sums[r][0] += load(lines[r] + at) * w;
  }
  if (at < count) {
    const vec w = load(weights + at);
    UNROLLED(r, ROWS) sums[r][0] += first_lanes(load(lines[r] + at) * w, count - at, 0);
  }
}
#endif

__kernel void convolve(ITEMS, Source input, Source weights, Source zeros, const int8 down, const int8 across,
                       const int8 whole_y, const int8 whole_x, const int pixels, const int input_channels,
                       const int depth, const int width, EPILOGUE) {
  TAKE_ITEM;
  const Axis y = axis_of(down), x = axis_of(across);
  const int layer = get_global_id(2);
  weights += (layer * columns + column) * y.taps * x.taps * depth * PANEL;
#if TRANSPOSED
  const Axis out_y = axis_of(whole_y), out_x = axis_of(whole_x);
  const int phase_y = layer / out_x.stride, phase_x = layer % out_x.stride;
  const int taps_y = (out_y.taps - phase_y + out_y.stride - 1) / out_y.stride;
  const int taps_x = (out_x.taps - phase_x + out_x.stride - 1) / out_x.stride;
  const int group = 0;
#else
  const int taps_y = y.taps, taps_x = x.taps, group = layer;
#endif
  input += group * depth;

  const int first = row * ROWS;
  int at_x = first % x.output, at_y = first / x.output % y.output, image = first / x.output / y.output;
  int tops[ROWS], lefts[ROWS], images[ROWS];
  vec sums[ROWS][VECTORS];
  // Away from the sides, a row of the window is one run of memory.
  bool is_one_run = x.dilation == 1 && depth == input_channels;
  UNROLLED(r, ROWS) {
    tops[r] = origin(y, at_y);
    lefts[r] = origin(x, at_x);
    images[r] = image;
    is_one_run &= (lefts[r] >= 0) & (lefts[r] + x.taps <= x.input);
    if (first + r + 1 < pixels && ++at_x == x.output) {
      at_x = 0;
      if (++at_y == y.output) at_y = 0, ++image;
    }
    UNROLLED(v, VECTORS) sums[r][v] = 0;
  }

  const int run = is_one_run ? taps_x : 1;
  for (int tap_y = 0; tap_y < taps_y; ++tap_y) {
    for (int tap_x = 0; tap_x < taps_x; tap_x += run) {
      Source lines[ROWS];
      UNROLLED(r, ROWS) {
        const int from_y = tops[r] + tap_y * y.dilation, from_x = lefts[r] + tap_x * x.dilation;
        const bool is_real = is_inside(y, from_y) && is_inside(x, from_x);
        lines[r] = is_real ? input + ((images[r] * y.input + from_y) * x.input + from_x) * input_channels : zeros;
      }
      Source taps = weights + (tap_y * x.taps + tap_x) * depth * PANEL;
#if DOTS
      add_dots(sums, lines, taps, run * depth);
#else
      accumulate(sums, lines, taps, PANEL, run * depth);
#endif
    }
  }

  UNROLLED(r, ROWS) {
    int pixel = first + r;
    bool is_stored = pixel < pixels;
#if TRANSPOSED
    const int to_y = origin(out_y, tops[r]) + phase_y, to_x = origin(out_x, lefts[r]) + phase_x;
    is_stored = is_stored && is_inside(out_y, to_y) && is_inside(out_x, to_x);
    pixel = (images[r] * out_y.input + to_y) * out_x.input + to_x;
#endif
#if DOTS
    if (is_stored) FINISH((vec)sum_lanes(sums[r][0]), pixel, group * width + column, 1);
#else
    UNROLLED(v, VECTORS) {
      const int channel = column * PANEL + v * LANES;
      if (is_stored && channel < width) FINISH(sums[r][v], pixel, group * width + channel, width - channel);
    }
#endif
  }
}
