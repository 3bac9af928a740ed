// The matrix products of an instruction set: a part of its KernelTable.
#pragma once

#include "backends/cpu/ukernels/kernel_types.h"

namespace hone::cpu {

struct RescaleCall;

/// A panel of output channels for a list of pixels.
///
/// Operands come in 4-byte groups: one float, two int16, or four bytes. The window of a pixel is `run_count` runs of
/// `run_groups` groups each. There is a row of starting sums, and a row of weights for each group of the window; a row
/// is whole vectors, with one group for each channel.
struct GemmCall {
  const std::byte* const* pixels;
  int pixel_count;
  const std::ptrdiff_t* run_offsets;  ///< In bytes from the pixel.
  int run_count;
  int run_groups;
  const std::byte* starts;
  const std::byte* weights;
  int channels;
  /// Floats are clamped and written for `channels`; 32-bit sums are written for whole vectors.
  Target output;
  FloatClamp clamp;
  /// Memory to fetch into the cache meanwhile: the next panel.
  const std::byte* upcoming;
  std::size_t upcoming_bytes;
  /// Only for gemm_to_int8.
  const ChannelScales* scales = nullptr;
  /// Only for gemm_to_floats. Its output is that of this call.
  const RescaleCall* rescaling = nullptr;
  /// Only for gemm_to_int8: for each pixel, what is added to all of its sums. May be null.
  const std::int32_t* pixel_starts = nullptr;
  /// Only for gemm_float, and channels that fill whole vectors: the sums start from the output instead.
  bool resumes = false;
};

/// One kind of product, and what it asks of the packed weights.
struct Gemm {
  /// Null if the instruction set has no such product.
  void (*run)(const GemmCall&);
  /// Runs are filled up with zero weights to a multiple of this many groups, and that many groups of a pixel are read.
  int group_multiple = 1;
  /// 1, or 2 where two consecutive groups of a channel lie side by side, so that two rows of weights are one long row.
  /// Floats always have 1.
  int groups_together = 1;
  /// Of gemm_int8: how many times as fast as gemm_int16 it is, by the figures of bench/estimate_kernels.py.
  double speed = 2;
};

/// The most bytes past the end of a run that a product may read.
inline constexpr int kRunSlackBytes = 64;

struct MatrixKernels {
  /// 32-bit lanes in a vector.
  int lanes;
  /// The most vectors of channels in a panel.
  int panel_vectors;

  Gemm gemm_float;
  Gemm gemm_int16;
  /// A faster gemm_int16, for one run in which the sum of any pixel's value and any weight fits an int16. It returns
  /// how many of the first pixels it has done. May be null.
  int (*gemm_small_int16)(const GemmCall&);
  /// int16 pixels times weights that are stored as int8, so that a vector's row is half as long. For a few pixels,
  /// where fetching the weights takes longer than widening them.
  Gemm gemm_int16_by_int8;
  /// Bytes times signed weights, where an exact instruction makes that faster than int16.
  Gemm gemm_int8;
  /// Like gemm_int8, but it requantises the sums in their registers, and writes `channels` bytes. May be null.
  void (*gemm_to_int8)(const GemmCall&);
  /// For each pixel of a call, the sum of the first `run_bytes` of each run, unsigned, times `factor`. Set wherever
  /// gemm_to_int8 is.
  void (*sum_windows)(const GemmCall&, int run_bytes, std::int32_t factor, std::int32_t* sums);
  /// Like gemm_int8, but it rescales the sums in their registers. May be null.
  void (*gemm_to_floats)(const GemmCall&);
  /// Whether gemm_int8 takes the pixels as signed, or as unsigned and so 128 higher.
  bool has_signed_pixels;
  /// Pairs of bfloat16, with sums, starts and output as for floats. Only for Precision::kFast.
  Gemm gemm_bfloat16;
  /// Rounds to nearest, ties to even. Set wherever gemm_bfloat16 is.
  void (*floats_to_bfloat16)(Source, Target, Extent);
};

}  // namespace hone::cpu
