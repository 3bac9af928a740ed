// Where templates end. Each instruction set fills one KernelTable of micro-kernels, which the layers call.
//
// The arguments are plain data, with no functions of their own: an inline function that is compiled both with and
// without AVX-512 would be merged by the linker, and could then reach a processor that lacks it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/ukernels/attention_kernels.h"
#include "backends/cpu/ukernels/block_kernels.h"
#include "backends/cpu/ukernels/convolution_kernels.h"
#include "backends/cpu/ukernels/matrix_kernels.h"
#include "backends/cpu/ukernels/paired_kernels.h"
#include "backends/cpu/ukernels/row_kernels.h"

namespace hone::cpu {

/// One output row of a depthwise convolution on floats. For each vector of channels, `weights` holds the bias and
/// then every tap.
struct DepthwiseCall {
  const std::byte* const* rows;  ///< One for each row of taps; null where it is padding.
  int row_count;
  std::ptrdiff_t pixel_stride;
  RowWindow window;
  int channels;
  const float* weights;
  /// Where the last vector is not full: the weights of a whole one that ends with the channels.
  const float* last_weights;
  Target output;
  FloatClamp clamp;
};

/// The sums can be read in whole vectors.
struct RequantizeCall {
  Source sums;
  Extent extent;
  ChannelScales scales;
  Target output;
};

/// The ring of a Int8DepthwiseCall is wide enough for a multiple of this many outputs. Rows of one output need none.
inline constexpr int kInt8DepthwiseTile = 8;

/// The rows that depthwise_quads does together.
inline constexpr int kQuadRows = 4;

/// Rows of an 8-bit depthwise convolution, on the signed values of the bytes: the zero point's share is in the bias.
struct Int8DepthwiseCall {
  /// All that the outputs need, from the first tap on; null where it is padding.
  const std::byte* const* rows;
  /// For each of those, a row for one block of floats. The zero point is already wherever it is padding.
  std::byte* const* ring;
  std::ptrdiff_t pixel_stride;
  /// With the number of output rows as its width.
  RowWindow y;
  RowWindow x;
  int channels;
  Int8Input input;
  /// For each block of channels, every tap.
  const float* weights;
  /// In place of those and of the ring, for depthwise_quads; see depthwise_quads.h.
  const std::int32_t* quads;
  /// What weights have beyond a byte, laid out likewise. A block that has none starts with 0. May be null.
  const std::int32_t* excess;
  /// The estimates include it.
  const std::int32_t* bias;
  ChannelScales scales;
  Target output;
};

/// The operands of a function of one or two elements. The output may be the left input.
struct MapCall {
  Source left;
  Source right;
  /// The right operand has one element for each line.
  bool right_is_scalar;
  Target output;
  Extent extent;
};

enum class FloatFunction {
  // Of the left and the right operand, and then clamped.
  kAdd,
  kSubtract,
  kSubtractFrom,
  kMultiply,
  kDivide,
  kDivideInto,
  kMaximum,
  kMinimum,
  kSquaredDifference,
  kParametricRelu,
  // Of the left alone.
  kClamp,
  kNegate,
  kAbsolute,
  kSquare,
  kHardSwish,
  kLogistic,
  kSwish,
  kTanh,
  kGelu,
  kApproximateGelu,
  kSine,
  kCosine,
};

struct ScalarMultiplier {
  std::int32_t mantissa;
  std::int32_t exponent;
};

/// A plane over the two signed bytes of a sum, a little above the result, with `fraction_bits`. Only a fraction below
/// `doubt` can have carried into the wrong byte. With no fraction bits there is no estimate.
struct SumEstimate {
  std::int32_t left;
  std::int32_t right;
  std::int32_t offset;
  int fraction_bits;
  std::int32_t doubt;
};

/// The constants of QuantizedSum or, with only the output's multiplier, of QuantizedProduct.
struct Int8Arithmetic {
  Int8Input left;
  Int8Input right;
  ScalarMultiplier left_multiplier;
  ScalarMultiplier right_multiplier;
  bool negates_left;
  bool negates_right;
  int headroom_bits;
  ScalarMultiplier output_multiplier;
  Int8Output output;
  SumEstimate estimate;
  Estimate product_estimate;
  /// Of a PRELU: with `left_multiplier`, for the left operand alone where it is not negative.
  Estimate left_estimate;
};

/// Any function from a byte to a byte.
struct LookupTable {
  std::uint8_t values[256];
  /// For shuffles, which index 16 bytes: within each half of the table, every row of 16 XOR the row before it.
  std::uint8_t row_changes[256];
};

struct KernelTable : MatrixKernels, RowKernels {
  const char* name;
  /// For gemm_float and gemm_int16_by_int8. The second may be null.
  RowProduct row_float;
  RowProduct row_int16_by_int8;
  void (*dot_windows)(const DotCall&);
  PairedKernels paired;
  SparseKernels sparse;
  BoundedKernels bounded_unsigned;
  BoundedKernels bounded_signed;
  WinogradKernels winograd_float;
  Winograd1dKernels winograd_1d;
  void (*find_peaks)(const PeakCall&);
  void (*convolve_pixel)(const PixelCall&);
  /// From int16 inputs, and from 32-bit sums.
  WinogradKernels winograd_int16;

  void (*depthwise)(const DepthwiseCall&);
  /// The same on vectors of half the length, for channels that fill no whole one. May be null.
  void (*half_depthwise)(const DepthwiseCall&);
  void (*depthwise_int8)(const Int8DepthwiseCall&);
  /// For square windows of 3 or 5 taps, with a stride of 1, or of 2 and no dilation. May be null.
  void (*depthwise_quads)(const Int8DepthwiseCall&);
  void (*requantize)(const RequantizeCall&);
  /// Adds to each line of 32-bit sums, in whole vectors, the first int32 of a line of `values` times `factor`.
  void (*add_to_lines)(Source values, std::int32_t factor, Target sums, Extent);

  /// Takes the zero point off.
  void (*int8_to_int16)(Source, Target, Extent, Int8Input);
  /// Copies bytes, XOR `flip`.
  void (*flip_bytes)(Source, Target, Extent, std::int8_t flip);

  void (*map_floats)(const MapCall&, FloatFunction, FloatClamp);
  void (*add_int8)(const MapCall&, const Int8Arithmetic&);
  void (*multiply_int8)(const MapCall&, const Int8Arithmetic&);
  /// PRELU: the product where the left operand is negative.
  void (*prelu_int8)(const MapCall&, const Int8Arithmetic&);
  void (*look_up_int8)(const MapCall&, const LookupTable&);

  BlockKernels blockwise;
  AttentionKernels attention;
};

}  // namespace hone::cpu
