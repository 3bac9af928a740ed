// Convolutions with one output for each work-item, on weights as the model has them: the benchmark's baseline, and the
// kernel for weights that are not constant. Each group has `depth` inputs and `width` outputs.
//
// DEPTHWISE   the weights are 1HWO, not OHWI
// TRANSPOSED  the window slides over the output

// Where a tap of an output comes from; outside the input if there is no such cell.
INLINE int source_of(Axis axis, int out, int tap) {
#if TRANSPOSED
  const int distance = out + axis.padding - tap;
  return distance >= 0 && distance % axis.stride == 0 ? distance / axis.stride : -1;
#else
  return origin(axis, out) + tap * axis.dilation;
#endif
}

__kernel void plain(ITEMS, Source input, Source weights, const int8 down, const int8 across, const int input_channels,
                    const int depth, const int width, EPILOGUE) {
  TAKE_ITEM;
  const Axis y = axis_of(down), x = axis_of(across);
  const int at_x = row % x.output, at_y = row / x.output % y.output, image = row / x.output / y.output;
  input += image * y.input * x.input * input_channels + (width == 1 ? column : column / width) * depth;
  float sum = 0;
  for (int tap_y = 0; tap_y < y.taps; ++tap_y) {
    const int from_y = source_of(y, at_y, tap_y);
    if (!is_inside(y, from_y)) continue;
    for (int tap_x = 0; tap_x < x.taps; ++tap_x) {
      const int from_x = source_of(x, at_x, tap_x);
      if (!is_inside(x, from_x)) continue;
      Source cell = input + (from_y * x.input + from_x) * input_channels;
#if DEPTHWISE
      sum += load_one(cell) * load_one(weights + ((tap_y * x.taps + tap_x) * channels + column));
#else
      Source taps = weights + ((column * y.taps + tap_y) * x.taps + tap_x) * depth;
      for (int at = 0; at < depth; ++at) sum += load_one(cell + at) * load_one(taps + at);
#endif
    }
  }
  FINISH(sum, row, column, 1);
}
