// Where templates end. Each instruction set fills one KernelTable (see isa/), and the layers above call through it.
//
// The arguments are plain data, with no functions of their own: an inline function that is compiled both with and
// without AVX-512 would be merged by the linker, and could then reach a processor that lacks it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hone::cpu {

/// Lines of equal length in memory: the channels of consecutive pixels. A stride of 0 repeats one line.
template <class Byte>
struct Lines {
  Byte* data;
  std::ptrdiff_t stride;  ///< In bytes.
};
using Source = Lines<const std::byte>;
using Target = Lines<std::byte>;

struct Extent {
  int lines;
  int width;  ///< Elements in a line.
};

struct FloatClamp {
  float low;
  float high;
};

/// Kernels see every 8-bit tensor as signed: UINT8 has its top bit flipped, and its zero point lowered by 128.
struct ByteInput {
  std::int8_t flip;
  std::int32_t zero;
};

struct ByteOutput {
  std::int8_t flip;
  std::int32_t zero;
  std::int8_t low;
  std::int8_t high;
};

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
};

/// A window's way along one row of the input.
struct RowWindow {
  int input_width;
  int output_width;
  int taps;
  int stride;
  int dilation;
  int padding;
};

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

struct KernelTable {
  const char* name;
  /// 32-bit lanes in a vector.
  int lanes;
  /// The most vectors of channels in a panel.
  int panel_vectors;

  void (*gemm_float)(const GemmCall&);
  void (*gemm_int16)(const GemmCall&);
  /// int16 pixels times weights that are stored as int8, so that a vector's row is half as long. For a few pixels,
  /// where fetching the weights takes longer than widening them.
  void (*gemm_int16_by_int8)(const GemmCall&);
  /// Unsigned pixels times signed weights; null without an exact instruction for it.
  void (*gemm_bytes)(const GemmCall&);
  void (*depthwise)(const DepthwiseCall&);
  void (*requantize)(const RequantizeCall&);
  void (*rescale)(const RescaleCall&);

  /// These take the zero point off. The floats are written in whole vectors.
  void (*bytes_to_int16)(Source, Target, Extent, ByteInput);
  void (*bytes_to_floats)(Source, Target, Extent, ByteInput);
  /// The signed value plus 128.
  void (*bytes_to_unsigned)(Source, Target, Extent, ByteInput);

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

  void (*map_floats)(const MapCall&, FloatFunction, FloatClamp);
  void (*add_bytes)(const MapCall&, const ByteArithmetic&);
  void (*multiply_bytes)(const MapCall&, const ByteArithmetic&);
  void (*look_up_bytes)(const MapCall&, const ByteTable&);
};

/// Each may be called only if the processor has its instructions.
KernelTable portable_kernels();
KernelTable avx2_kernels();
KernelTable avx512_kernels();
/// Replaces the integer products of the AVX-512 table.
KernelTable with_vnni(KernelTable table);

}  // namespace hone::cpu
