// Reduces [outer, count, inner] to [outer, pieces, inner], in pieces of `piece` elements. The result is float32. An
// item has a vector along `inner`, or along the piece if `inner` is 1. `kind` is 0 for a sum, 1 for a product, 2 for
// the largest and 3 for the smallest.

#define fold(total, v) \
  (kind == 0 ? total + v : kind == 1 ? total * v : kind == 2 ? larger(total, v) : smaller(total, v))

__kernel void reduce(ITEMS, Source input, __global float* output, const int count, const int inner, const int piece,
                     const int kind, const float divisor) {
  TAKE_ITEM;
  const int pieces = (count + piece - 1) / piece;
  const int first = row % pieces * piece, size = smaller(piece, count - first);
  const float start = kind == 0 ? 0.0f : kind == 1 ? 1.0f : kind == 2 ? -INFINITY : INFINITY;
  input += (row / pieces * count + first) * inner + column * LANES;
  output += row * inner + column * LANES;
  vec totals = start;
  float lanes[LANES];
  if (inner == 1) {
    for (int at = 0; at < size; at += LANES) {
      const vec v = first_lanes(load(input + at), size - at, start);
      totals = fold(totals, v);
    }
    store_floats(totals, lanes);
    float total = start;
    UNROLLED(lane, LANES) total = fold(total, lanes[lane]);
    *output = total / divisor;
  } else {
    for (int at = 0; at < size; ++at) {
      const vec v = load(input + at * inner);
      totals = fold(totals, v);
    }
    store_floats(totals / divisor, lanes);
    UNROLLED(lane, LANES) if (column * LANES + lane < inner) output[lane] = lanes[lane];
  }
}
