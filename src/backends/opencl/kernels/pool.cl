// An item has a vector of one pixel's channels. `kind` is 0 for the largest, 1 for the mean, and 2 for the root of the
// mean square.
__kernel void pool(ITEMS, Source input, Target output, const int8 down, const int8 across, const int channels,
                   const int kind, const float low, const float high) {
  TAKE_ITEM;
  const Axis y = axis_of(down), x = axis_of(across);
  const int line = row / x.output, channel = column * LANES;
  const int top = origin(y, line % y.output), left = origin(x, row % x.output);
  const int first_y = larger(top, 0), end_y = smaller(top + y.taps, y.input);
  const int first_x = larger(left, 0), end_x = smaller(left + x.taps, x.input);
  input += line / y.output * y.input * x.input * channels + channel;
  vec result = kind == 0 ? -FLT_MAX : 0.0f;
  for (int from_y = first_y; from_y < end_y; ++from_y) {
    for (int from_x = first_x; from_x < end_x; ++from_x) {
      const vec value = load(input + (from_y * x.input + from_x) * channels);
      result = kind == 0 ? larger(result, value) : result + (kind == 1 ? value : value * value);
    }
  }
  if (kind > 0) result /= (float)((end_y - first_y) * (end_x - first_x));
  if (kind == 2) result = sqrt(result);
  store_first(bound(result, low, high), output + (row * channels + channel), channels - channel);
}
