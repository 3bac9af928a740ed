// The plain data that all kinds of kernel take.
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
struct Int8Input {
  std::int8_t flip;
  std::int32_t zero;
};

struct Int8Output {
  std::int8_t flip;
  std::int32_t zero;
  std::int8_t low;
  std::int8_t high;
};

/// How much of the general rounding a multiplier needs; each costs more than the one before.
enum class Rounding {
  kNonNegative,  ///< Factors below 1/2, and negative results are clamped away.
  kSigned,       ///< Factors below 1/2.
  kEnlarging,    ///< Any factor.
  kOnce,         ///< A multiplication in double, as FULLY_CONNECTED does.
};

/// Bytes are requantised in blocks of this many channels.
inline constexpr int kByteBlock = 16;

/// A line in floats from a sum to its byte with 16 bits of fraction, and a little above it. A
/// negative sum rounds lower by its drop. Only a fraction below its doubt can have carried into the wrong byte.
struct Estimate {
  float slope;
  float offset;
  float drop;
  std::int32_t doubt;
};

/// One for each channel.
struct Estimates {
  const float* slopes;
  const float* offsets;
  const float* drops;
  const std::int32_t* doubts;
};

/// How sums become bytes, by channel. The lists can be read in whole blocks.
struct ChannelScales {
  Rounding rounding;
  const std::int32_t* mantissas;
  const std::int32_t* exponents;
  const double* factors;
  Estimates estimates;
  Int8Output bytes;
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

}  // namespace hone::cpu
