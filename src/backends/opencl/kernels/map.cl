// Elementwise operators and strided copies. An item has a vector along the last axis. `starts` and `steps` are of the
// output and of the operands a, b and c; `axes` has the size and those four strides of each other axis, innermost
// first.
//
// FORMULAS  the cases of a switch over `formula`, from the table in elementwise.cc

INLINE vec fetch(Source p, int step, int count) {
  if (step == 1) return load(p);
  if (step == 0) return (vec)load_one(p);
  float lanes[LANES];
  UNROLLED(lane, LANES) lanes[lane] = load_one(p + smaller(lane, count - 1) * step);
  return load_floats(lanes);
}

// Where a device cannot round these correctly, 21 / 7 may be under 3, which a FLOOR makes 2. The exact residue mends it.
INLINE vec quotient(vec a, vec b) {
  const vec near = a / b;
  const vec better = near + fma(-near, b, a) / b;
  return isnormal(better) ? better : near;
}

INLINE vec square_root(vec a) {
  const vec near = sqrt(a);
  const vec better = near + fma(-near, near, a) / (2 * near);
  return isnormal(better) ? better : near;
}

// Booleans are stored as 0 and 1.
#define truth(condition) ((condition) ? (vec)1 : (vec)0)

__kernel void map(ITEMS, Target output, Source first, Source second, Source third, const int operands,
                  const int formula, const float option, const float low, const float high, const int length,
                  const int4 starts, const int4 steps, Table axes, const int rank) {
  TAKE_ITEM;
  int4 at = starts + column * LANES * steps;
  int rest = row;
  for (int axis = 0; axis + 1 < rank; ++axis, axes += 5) {
    at += rest % axes[0] * vload4(0, axes + 1);
    rest /= axes[0];
  }
  if (rank > 0) at += rest * vload4(0, axes + 1);

  const int count = length - column * LANES;
  const vec a = fetch(first + at.s1, steps.s1, count);
  const vec b = operands > 1 ? fetch(second + at.s2, steps.s2, count) : a;
  const vec c = operands > 2 ? fetch(third + at.s3, steps.s3, count) : a;
  vec v = a;
  switch (formula) { FORMULAS }
  v = bound(v, low, high);
  if (steps.s0 == 1 && count >= LANES) {
    store(v, output + at.s0);
  } else {
    scatter(v, output + at.s0, steps.s0, count);
  }
}
