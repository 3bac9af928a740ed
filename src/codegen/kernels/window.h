/* A window that slides over an image. The rows of a batch of images are numbered through. */
#include "base.h"

typedef struct {
  int32_t input;
  int32_t output;
  int32_t taps;
  int32_t stride;
  int32_t dilation;
  int32_t padding;
} WindowAxis;

typedef struct {
  const Tensor* input;
  const Tensor* output;
  WindowAxis y;
  WindowAxis x;
  int32_t input_channels;
  int32_t output_channels;
} Window;

/* The taps [begin, end) of an output that lie inside the input, and the cell of the first of those. */
typedef struct {
  int32_t begin;
  int32_t end;
  int32_t cell;
} Taps;

INLINE Taps find_taps(const WindowAxis* axis, int32_t output) {
  Taps taps;
  const int32_t first = output * axis->stride - axis->padding;
  taps.begin = first < 0 ? (axis->dilation - 1 - first) / axis->dilation : 0;
  taps.end = (axis->input - first + axis->dilation - 1) / axis->dilation;
  if (taps.end > axis->taps) taps.end = axis->taps;
  taps.cell = first + taps.begin * axis->dilation;
  return taps;
}

INLINE Taps find_rows(const Window* window, int32_t row) {
  Taps taps = find_taps(&window->y, row % window->y.output);
  taps.cell += row / window->y.output * window->y.input;
  return taps;
}
