// RESIZE_BILINEAR. An item has a vector of one pixel's channels. `blends` has, for each output row and then each output
// column, its two sources and the bits of the second one's weight.
__kernel void blend(ITEMS, Source input, Target output, Table blends, const int8 down, const int8 across,
                    const int channels) {
  TAKE_ITEM;
  const Axis y = axis_of(down), x = axis_of(across);
  const int line = row / x.output, channel = column * LANES;
  Table from_y = blends + 3 * (line % y.output);
  Table from_x = blends + 3 * (y.output + row % x.output);
  const float lower = as_float(from_y[2]), right = as_float(from_x[2]);
  vec stretched[2];
  UNROLLED(side, 2) {
    Source cells = input + ((line / y.output * y.input + from_y[side]) * x.input * channels + channel);
    stretched[side] = load(cells + from_x[0] * channels) * (1 - right) + load(cells + from_x[1] * channels) * right;
  }
  const vec v = stretched[0] * (1 - lower) + stretched[1] * lower;
  store_first(v, output + (row * channels + channel), channels - channel);
}
