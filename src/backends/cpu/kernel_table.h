// Where templates end. Each instruction set fills one KernelTable (see isa/), and the layers above call through it.
//
// The arguments are plain data, with no functions of their own: an inline function that is compiled both with and
// without AVX-512 would be merged by the linker, and could then reach a processor that lacks it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/matrix_kernels.h"
#include "backends/cpu/row_kernels.h"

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
  Target output;
  FloatClamp clamp;
};

/// How much of the general rounding a multiplier needs; each costs more than the one before.
enum class Rounding {
  kNonNegative,  ///< Factors below 1/2, and negative results are clamped away.
  kSigned,       ///< Factors below 1/2.
  kEnlarging,    ///< Any factor.
  kOnce,         ///< A multiplication in double, as FULLY_CONNECTED does.
};

/// From sums to bytes, by channel. The sums and the lists can be read in whole vectors.
struct RequantizeCall {
  Source sums;
  Extent extent;
  /// If set, the sums are integers held in floats, and this is still to be added.
  const std::int32_t* bias;
  Rounding rounding;
  const std::int32_t* mantissas;
  const std::int32_t* exponents;
  const double* factors;
  Target output;
  ByteOutput bytes;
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
  kSquare,
  kHardSwish,
  kLogistic,
  kSwish,
  kTanh,
  kGelu,
  kApproximateGelu,
};

struct ScalarMultiplier {
  std::int32_t mantissa;
  std::int32_t exponent;
};

/// The constants of QuantizedSum or, with only the output's multiplier, of QuantizedProduct.
struct ByteArithmetic {
  ByteInput left;
  ByteInput right;
  ScalarMultiplier left_multiplier;
  ScalarMultiplier right_multiplier;
  bool negates_left;
  bool negates_right;
  int headroom_bits;
  ScalarMultiplier output_multiplier;
  ByteOutput output;
};

/// Any function from a byte to a byte.
struct ByteTable {
  std::uint8_t values[256];
  /// For shuffles, which index 16 bytes: within each half of the table, every row of 16 XOR the row before it.
  std::uint8_t row_changes[256];
};

struct KernelTable : MatrixKernels, RowKernels {
  const char* name;
  void (*depthwise)(const DepthwiseCall&);
  void (*requantize)(const RequantizeCall&);

  /// These take the zero point off. The floats are written in whole vectors.
  void (*bytes_to_int16)(Source, Target, Extent, ByteInput);
  void (*bytes_to_floats)(Source, Target, Extent, ByteInput);
  /// Copies bytes, XOR `flip`.
  void (*flip_bytes)(Source, Target, Extent, std::int8_t flip);

  void (*map_floats)(const MapCall&, FloatFunction, FloatClamp);
  void (*add_bytes)(const MapCall&, const ByteArithmetic&);
  void (*multiply_bytes)(const MapCall&, const ByteArithmetic&);
  void (*look_up_bytes)(const MapCall&, const ByteTable&);
};

}  // namespace hone::cpu
