// The kernels that reduce or move rows: a part of each KernelTable.
#pragma once

#include "backends/cpu/ukernels/kernel_types.h"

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
  Int8Output bytes;
};

/// The most cells that an 8-bit average may have, for its division in floats to be exact.
inline constexpr int kMaxAveragedCells = 4096;

/// How the quantised input of a product with integer weights is stored.
enum class RowForm {
  kInt16,     ///< Less the zero point.
  kSigned,    ///< Bytes that keep their zero point.
  kUnsigned,  ///< The same, 128 higher.
  kFloat,     ///< The real value of each step.
};

struct FloatRange {
  float low;
  float high;
  bool is_finite;
};

/// The numbers are those of RowQuantization.
struct QuantizeRowCall {
  const float* values;
  std::ptrdiff_t count;
  float size;
  float inverse;
  int zero;
  float lowest;
  RowForm form;
  std::byte* target;
};

/// From 32-bit sums to floats. Each sum is multiplied by its channel's scale; that, less the line's zero point times
/// the channel's sum of real weights, by the line's scale.
struct RescaleCall {
  Source sums;
  Extent extent;
  const float* line_scales;
  /// Null where the sums hold no zero point.
  const float* line_zeros;
  /// As many as a line of sums has room for.
  const float* channel_scales;
  const float* channel_weights;
  Source addend;
  Target output;
  FloatClamp clamp;
};

/// INT4 weights come in words of eight, which belong to one channel. A row of a panel has a word for each of its lanes.
/// Weight i of a word is its nibble i / 2 + i % 2 * 4 for RowForm::kInt16, and i % 4 * 2 + i / 4 for bytes.
inline constexpr int kNibblesInWord = 8;

/// One line of steps times a panel of nibbles.
struct NibbleCall {
  const std::byte* steps;
  const std::ptrdiff_t* run_offsets;
  int run_count;
  int run_words;
  const std::byte* words;
  /// Without its sums.
  RescaleCall end;
};

enum class Reduction { kSum, kMaximum, kMinimum, kPlaceOfMaximum, kPlaceOfMinimum };

/// Floats reduce to floats, and bytes, with their signed values, to 32-bit integers. Places are integers too, and the
/// first of equal elements wins.
struct ReduceCall {
  Source source;
  Extent extent;
  Reduction reduction;
  bool has_bytes;
  std::int8_t flip;
  /// Each has room for whole vectors.
  std::byte* values;
  std::int32_t* places;
};

struct NormCall {
  Source source;
  Target target;
  Extent extent;
  bool centres;
  float epsilon;
  const float* scales;
  const float* shifts;
};

/// An output row or column of a bilinear resize, between two of the input's. INT8 takes the weight in 1/1024.
struct BlendTap {
  std::int32_t first;
  std::int32_t second;
  float weight;
  std::int32_t fixed_weight;
};

/// One output row of a bilinear resize.
struct BlendCall {
  const std::byte* upper;
  const std::byte* lower;
  int input_width;
  int channels;
  BlendTap row;
  const BlendTap* columns;
  int output_width;
  Target output;
  /// Two input rows of 32-bit values, with a vector to spare after each.
  std::byte* scratch;
};

enum class LineFunction { kExp, kLog, kRoot, kInverseRoot, kElu, kLogSoftmax };

/// One step of an LSTM's cells. A gate's sum comes in two parts; the gates are input, forget, cell and output.
struct CellCall {
  const std::byte* direct[4];
  const std::byte* recurrent[4];
  std::byte* cells;
  std::byte* results;
  int count;
  float clip;
};

struct RowKernels {
  /// The range includes 0.
  FloatRange (*find_range)(const float*, std::ptrdiff_t count);
  void (*quantize_row)(const QuantizeRowCall&);
  void (*rescale)(const RescaleCall&);
  /// From int8 to int16, in whole vectors.
  void (*widen_weights)(const std::byte* from, std::size_t bytes, std::byte* to);
  /// These two are by whether the steps are bytes. The product of bytes is null where V has no dot_int8().
  void (*multiply_nibbles[2])(const NibbleCall&);
  /// To the weights of a GemmCall, which has `together` groups of a channel side by side.
  void (*widen_nibbles[2])(const std::byte* words, int rows, int vectors, int together, std::byte* to);
  /// The bytes that multiply_nibbles takes.
  RowForm nibble_bytes;

  void (*max_pool_float)(const PoolCall&);
  void (*average_pool_float)(const PoolCall&);
  void (*max_pool_int8)(const PoolCall&);
  void (*average_pool_int8)(const PoolCall&);

  /// To one result for each line, and to one for each position in a line.
  void (*reduce_each_line)(const ReduceCall&);
  void (*reduce_across_lines)(const ReduceCall&);

  void (*normalize_each_line)(const NormCall&);
  void (*softmax_each_line)(Source, Target, Extent, float beta);
  /// Of 4-byte elements. The target's lines are filled up with zeros to whole vectors.
  void (*transpose_words)(Source, Target, Extent);
  void (*scale_each_line)(Source, Target, Extent, const float* factors);
  /// Multiplies values of 0 or more by mantissa / 2^(31 + shift), rounding twice, to bytes that count from their
  /// lowest.
  void (*share_to_bytes)(const std::int32_t*, int count, std::int32_t mantissa, int shift, std::int8_t flip,
                         std::byte*);
  /// round(x / scale), with halves away from zero.
  void (*quantize_floats)(Source, Target, Extent, float scale, Int8Output);
  /// Likewise, with a zero point of 0.
  void (*quantize_to_int16)(const std::byte* from, std::byte* to, int count, float scale);
  /// Of bytes, or with `is_int16` of such elements, whose zero point is `input.zero` too.
  void (*dequantize)(const std::byte* from, std::byte* to, int count, float scale, Int8Input input, bool is_int16);

  void (*apply_function)(const std::byte* from, std::byte* to, int width, LineFunction);
  void (*advance_cells)(const CellCall&);

  void (*blend_floats)(const BlendCall&);
  void (*blend_int8)(const BlendCall&);
  void (*blend_uint8)(const BlendCall&);
};

}  // namespace hone::cpu
