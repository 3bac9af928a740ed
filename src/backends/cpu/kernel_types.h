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
