// An item has one line of `width` floats, which are never halves. `kind` is 0 for SOFTMAX with a beta of `parameter`, 1
// for LOG_SOFTMAX, 2 for a layer norm and 3 for an RMS norm with an epsilon of `parameter`, and 4 for L2_NORMALIZATION.

#define EACH_VECTOR for (int at = 0; at < width; at += LANES)
#define within(v, rest) first_lanes(v, width - at, rest)

__kernel void normalize_lines(ITEMS, Source input, Target output, const int width, const int kind,
                              const float parameter, Source scales, Source shifts) {
  TAKE_ITEM;
  input += row * width;
  output += row * width;
  vec sums = 0;
  if (kind <= 1) {
    vec peaks = -INFINITY;
    EACH_VECTOR peaks = fmax(peaks, within(load(input + at), -INFINITY));
    float lanes[LANES], peak = -INFINITY;
    store_floats(peaks, lanes);
    UNROLLED(lane, LANES) peak = larger(peak, lanes[lane]);
    EACH_VECTOR {
      const vec power = exp(within(load(input + at) - peak, 0) * parameter);
      sums += within(power, 0);
      store_first(power, output + at, width - at);
    }
    const float sum = sum_lanes(sums);
    // The last vector of the output is not read whole, since another item writes what follows it.
    if (kind == 0) {
      int at = 0;
      for (; at + LANES <= width; at += LANES) store(load(output + at) / sum, output + at);
      for (; at < width; ++at) output[at] /= sum;
    } else {
      const float logarithm = log(sum);
      EACH_VECTOR store_first(load(input + at) - peak - logarithm, output + at, width - at);
    }
    return;
  }
  float mean = 0;
  if (kind == 2) {
    EACH_VECTOR sums += within(load(input + at), 0);
    mean = sum_lanes(sums) / width;
    sums = 0;
  }
  EACH_VECTOR {
    const vec v = within(load(input + at) - mean, 0);
    sums += v * v;
  }
  const float squares = sum_lanes(sums);
  const float root = kind == 4 ? larger(sqrt(squares), 1e-6f) : sqrt(squares / width + parameter);
  EACH_VECTOR {
    const vec v = (load(input + at) - mean) / root;
    store_first(kind == 4 ? v : v * load(scales + at) + load(shifts + at), output + at, width - at);
  }
}
