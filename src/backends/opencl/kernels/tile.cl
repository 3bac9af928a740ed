// The register tile of the products: ROWS pixels by VECTORS vectors of output channels. Weights come in panels that are
// as wide as the tile.
//
// DEPTH          inputs that are read at once: 4 on a GPU, and 1 where a load can broadcast
// HALF_PRODUCTS  whether each DEPTH products are made and added in float16, before they join the float32 sum

#define PANEL (VECTORS * LANES)

#if HALF_PRODUCTS
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef half factor;
typedef VECTOR(half) factors;
#define load_factors(p) load_floats(p)
#define load_four(p) vload4(0, p)
#else
typedef float factor;
typedef vec factors;
#define load_factors(p) load(p)
#define load_four(p) (HALVES ? vload_half4(0, (__global const half*)(p)) : vload4(0, (__global const float*)(p)))
#endif

// Adds `count` inputs of each line, times as many rows of weights, which are `step` apart.
INLINE void accumulate(vec sums[ROWS][VECTORS], Source lines[ROWS], Source weights, int step, int count) {
  int at = 0;
#if DEPTH == 4
  for (; at + 4 <= count; at += 4, weights += 4 * step) {
    factors w[4][VECTORS];
    UNROLLED(k, 4) UNROLLED(v, VECTORS) w[k][v] = load_factors(weights + k * step + v * LANES);
    UNROLLED(r, ROWS) {
      factor x[4];
      vstore4(load_four(lines[r] + at), 0, x);
      UNROLLED(v, VECTORS) {
#if HALF_PRODUCTS
        sums[r][v] += VECTOR(convert_float)(x[0] * w[0][v] + x[1] * w[1][v] + x[2] * w[2][v] + x[3] * w[3][v]);
#else
        UNROLLED(k, 4) sums[r][v] += x[k] * w[k][v];
#endif
      }
    }
  }
#endif
  for (; at < count; ++at, weights += step) {
    vec w[VECTORS];
    UNROLLED(v, VECTORS) w[v] = load(weights + v * LANES);
    UNROLLED(r, ROWS) {
      const float x = load_one(lines[r] + at);
      UNROLLED(v, VECTORS) sums[r][v] += x * w[v];
    }
  }
}
