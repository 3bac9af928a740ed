// A batch of matrix products: 1 x 1 convolutions, fully connected layers and BATCH_MATMUL. The right matrix is in
// panels or in plain rows; `step` is the distance between its rows, and `panel_step` between its panels. `starts` has
// two offsets for each product.
__kernel void multiply(ITEMS, Source left, Source right, Table starts, const int height, const int depth,
                       const int step, const int panel_step, EPILOGUE) {
  TAKE_ITEM;
  const int batch = get_global_id(2);
  const int first = row * ROWS;
  left += starts[2 * batch];
  Source lines[ROWS];
  vec sums[ROWS][VECTORS];
  UNROLLED(r, ROWS) {
    lines[r] = left + smaller(first + r, height - 1) * depth;
    UNROLLED(v, VECTORS) sums[r][v] = 0;
  }
  accumulate(sums, lines, right + (starts[2 * batch + 1] + column * panel_step), step, depth);
  UNROLLED(v, VECTORS) {
    const int channel = column * PANEL + v * LANES;
    if (channel < channels) {
      UNROLLED(r, ROWS) {
        if (first + r < height) FINISH(sums[r][v], batch * height + first + r, channel, channels - channel);
      }
    }
  }
}
