// A depthwise convolution with one output for each input channel. An item has a vector of channels, for PIXELS
// neighbours in a row.
//
// TAPS, STRIDE  of an undilated window along the row, so that each input is loaded once. TAPS is 0 for any other.
__kernel void depthwise(ITEMS, Source input, Source weights, const int8 down, const int8 across, EPILOGUE) {
  TAKE_ITEM;
  const Axis y = axis_of(down), x = axis_of(across);
  const int tiles = (x.output + PIXELS - 1) / PIXELS;
  const int line = row / tiles, first = row % tiles * PIXELS, channel = column * LANES;
  const int top = origin(y, line % y.output);
  input += line / y.output * y.input * x.input * channels + channel;

  vec sums[PIXELS];
  UNROLLED(p, PIXELS) sums[p] = 0;
  for (int tap_y = 0; tap_y < y.taps; ++tap_y) {
    const int from_y = top + tap_y * y.dilation;
    if (!is_inside(y, from_y)) continue;
    Source cells = input + from_y * x.input * channels;
    Source taps = weights + (tap_y * x.taps * channels + channel);
#if TAPS
    vec w[TAPS];
    UNROLLED(tap, TAPS) w[tap] = load(taps + tap * channels);
    const int left = origin(x, first);
    UNROLLED(cell, (PIXELS - 1) * STRIDE + TAPS) {
      if (is_inside(x, left + cell)) {
        const vec value = load(cells + (left + cell) * channels);
        UNROLLED(p, PIXELS) {
          const int tap = cell - p * STRIDE;
          if (tap >= 0 && tap < TAPS) sums[p] += value * w[tap];
        }
      }
    }
#else
    for (int tap = 0; tap < x.taps; ++tap) {
      const vec w = load(taps + tap * channels);
      UNROLLED(p, PIXELS) {
        const int from_x = origin(x, smaller(first + p, x.output - 1)) + tap * x.dilation;
        if (is_inside(x, from_x)) sums[p] += load(cells + from_x * channels) * w;
      }
    }
#endif
  }
  UNROLLED(p, PIXELS) {
    if (first + p < x.output) FINISH(sums[p], line * x.output + first + p, channel, channels - channel);
  }
}
