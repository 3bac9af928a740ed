// Comes before every kernel. Tensors are dense, and each buffer ends in spare room, so a vector may be read past the
// end of a row. Such lanes hold anything, and are never stored or summed.
//
// LANES   floats in a vector: 1, 4, 8 or 16
// HALVES  whether tensors are stored as float16
// GPU     whether the kernel is cut for one

#pragma OPENCL FP_CONTRACT ON

#define INLINE static inline __attribute__((always_inline))
// Long code that a tile would repeat for each of its vectors. A call is cheap on a CPU, and shortens the build.
#if GPU
#define SHARED INLINE
#else
#define SHARED static __attribute__((noinline))
#endif
#define UNROLLED(index, count) _Pragma("unroll") for (int index = 0; index < (count); ++index)
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)

// Every kernel's first parameters. The range is rounded up to whole work-groups, whose spare items do nothing.
#define ITEMS const int columns, const int rows
#define TAKE_ITEM                      \
  const int column = get_global_id(0); \
  const int row = get_global_id(1);    \
  if (column >= columns || row >= rows) return

#if LANES == 1
#define VECTOR(name) name
#define load_floats(p) (*(p))
#define store_floats(v, p) (*(p) = (v))
#else
#define VECTOR(name) JOIN(name, LANES)
#define load_floats(p) VECTOR(vload)(0, p)
#define store_floats(v, p) VECTOR(vstore)(v, 0, p)
#endif
typedef VECTOR(float) vec;

#if HALVES
#define stored half
#define load(p) VECTOR(vload_half)(0, p)
#define load_one(p) vload_half(0, p)
#define store(v, p) VECTOR(vstore_half)(v, 0, p)
#define store_one(v, p) vstore_half(v, 0, p)
#else
#define stored float
#define load(p) load_floats(p)
#define load_one(p) (*(p))
#define store(v, p) store_floats(v, p)
#define store_one(v, p) (*(p) = (v))
#endif
#define Source __global const stored*
#define Target __global stored*
#define Table __global const int*

// The first `count` lanes, `step` apart.
SHARED void scatter(vec v, Target p, int step, int count) {
  float lanes[LANES];
  store_floats(v, lanes);
  UNROLLED(lane, LANES) if (lane < count) store_one(lanes[lane], p + lane * step);
}

INLINE void store_first(vec v, Target p, int count) {
  if (count >= LANES) {
    store(v, p);
  } else {
    scatter(v, p, 1, count);
  }
}

// The first `count` lanes of `v`, and `rest` in the others.
INLINE vec first_lanes(vec v, int count, float rest) {
  int numbers[LANES];
  UNROLLED(lane, LANES) numbers[lane] = lane;
  return load_floats(numbers) < count ? v : (vec)rest;
}

INLINE float sum_lanes(vec v) {
  float lanes[LANES];
  store_floats(v, lanes);
  UNROLLED(lane, LANES / 2) lanes[lane] += lanes[lane + LANES / 2];
  UNROLLED(lane, LANES / 2) if (lane > 0) lanes[0] += lanes[lane];
  return lanes[0];
}

// As in the reference kernels, these give `a` if either is NaN.
#define larger(a, b) ((a) < (b) ? (b) : (a))
#define smaller(a, b) ((b) < (a) ? (b) : (a))

INLINE vec bound(vec v, float low, float high) {
  v = larger(v, (vec)low);
  return smaller(v, (vec)high);
}
INLINE vec leak(vec v, vec slope) { return larger(v, (vec)0) + smaller(v, (vec)0) * slope; }
SHARED vec logistic(vec v) { return 1.0f / (1.0f + exp(-v)); }
INLINE vec hard_swish(vec v) { return v * bound(v + 3.0f, 0, 6) * (1.0f / 6); }

// A WindowAxis, which arrives as an int8.
typedef struct {
  int input, output, taps, stride, dilation, padding;
} Axis;

INLINE Axis axis_of(int8 v) {
  const Axis axis = {v.s0, v.s1, v.s2, v.s3, v.s4, v.s5};
  return axis;
}
INLINE int origin(Axis axis, int out) { return out * axis.stride - axis.padding; }
INLINE bool is_inside(Axis axis, int place) { return (uint)place < (uint)axis.input; }

// The last parameters of a layer: what is done to its sums before they are stored. The steps are chosen by uniform
// branches and not by macros, so that all layers share a few programs. `function` is a Function of fusion.h.
#define EPILOGUE                                                                                        \
  Target output, const int channels, Source bias, const float4 bounds, Source residual,                 \
      const int residual_channels, const int function, Source slopes
#define FINISH(sum, pixel, channel, count) \
  finish(sum, pixel, channel, count, output, channels, bias, bounds, residual, residual_channels, function, slopes)

INLINE void finish(vec v, int pixel, int channel, int count, EPILOGUE) {
  v = bound(v + load(bias + channel), bounds.s0, bounds.s1);
  if (residual_channels > 0) {
    const int left = residual_channels - channel;
    if (left > 0) {
      const vec other = load(residual + (pixel * residual_channels + channel));
      v += left >= LANES ? other : first_lanes(other, left, 0);
    }
    v = bound(v, bounds.s2, bounds.s3);
  }
  if (function == 1) {
    v = leak(v, load(slopes + channel));
  } else if (function == 2) {
    v = hard_swish(v);
  } else if (function > 2) {
    v = logistic(v) * (function == 4 ? v : (vec)1);
  }
  store_first(v, output + (pixel * channels + channel), count);
}
