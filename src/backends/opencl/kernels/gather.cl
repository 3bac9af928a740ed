// Pads, mirrors, repeats and picks. Each axis has a table of offsets into the input, in which -1 means `fill`. An item
// has a vector along the last axis.
//
// `tables` has that axis's offsets, rounded up to whole vectors; then for each vector whether its cells are neighbours;
// then the size and the offsets of each other axis, innermost first.
__kernel void gather(ITEMS, Source input, Target output, Source fill, Table tables, const int length, const int rank) {
  TAKE_ITEM;
  Table offsets = tables + column * LANES;
  const bool is_run = tables[columns * LANES + column] != 0;
  tables += columns * (LANES + 1);
  bool is_filled = false;
  for (int axis = 0, rest = row; axis < rank; ++axis) {
    const int size = tables[0], offset = tables[1 + rest % size];
    is_filled |= offset < 0;
    input += larger(offset, 0);
    rest /= size;
    tables += 1 + size;
  }
  vec v;
  if (is_filled) {
    v = load_one(fill);
  } else if (is_run) {
    v = load(input + offsets[0]);
  } else {
    float lanes[LANES];
    UNROLLED(lane, LANES) lanes[lane] = load_one(offsets[lane] < 0 ? fill : input + offsets[lane]);
    v = load_floats(lanes);
  }
  store_first(v, output + (row * length + column * LANES), length - column * LANES);
}
