// The kernels that reduce or move rows: a part of each KernelTable.
#pragma once

#include "backends/cpu/kernel_types.h"

namespace hone::cpu {

/// One output row of a pool.
struct PoolCall {
  const std::byte* const* rows;  ///< Only those inside the input.
  int row_count;
  std::ptrdiff_t pixel_stride;
  RowWindow window;
  int channels;
  Target output;
  FloatClamp clamp;
  ByteOutput bytes;
};

/// The most cells that an 8-bit average may have, for its division in floats to be exact.
inline constexpr int kMaxAveragedCells = 4096;

/// From blocks of 32-bit sums to floats: the addend, which may be the output, plus each sum times its line's scale and
/// its block's scale for the channel, clamped.
struct RescaleCall {
  /// The lines of one block, then those of the next.
  Source sums;
  Extent extent;
  int blocks;
  const float* line_scales;
  /// For each block, as many as a line of sums has room for.
  const float* channel_scales;
  Source addend;
  Target output;
  FloatClamp clamp;
};

struct RowKernels {
  void (*rescale)(const RescaleCall&);

  void (*max_pool_float)(const PoolCall&);
  void (*average_pool_float)(const PoolCall&);
  void (*max_pool_bytes)(const PoolCall&);
  void (*average_pool_bytes)(const PoolCall&);
  /// Add all lines to `sums`, which has room for whole vectors. Bytes count with their signed value.
  void (*sum_float_lines)(Source, Extent, float* sums);
  void (*sum_byte_lines)(Source, Extent, std::int8_t flip, std::int32_t* sums);

  /// Along each line: to one float, and to a line of the same length.
  void (*average_each_line)(Source, Target, Extent);
  void (*softmax_each_line)(Source, Target, Extent, float beta);
};

}  // namespace hone::cpu
