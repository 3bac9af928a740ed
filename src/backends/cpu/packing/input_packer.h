// A few rows of an image at a time, copied with their padding and converted for a product. Each window is then a fixed
// set of runs from its corner, so there is no im2col, which copies each pixel for each tap, and no edge is special.
#pragma once

#include <vector>

#include "backends/cpu/packing/panels.h"

namespace hone::cpu {

class InputPacker {
 public:
  /// `bytes` is for 8-bit inputs, and `is_signed` for Operand::kInt8.
  InputPacker(const Window& window, const Frame& input, Operand operand, Int8Input bytes, bool is_signed,
              const KernelTable& kernels);

  /// Whether an unpadded input already has the form that the product reads.
  bool is_plain_copy() const;
  std::ptrdiff_t pixel_bytes() const { return pixel_bytes_; }
  std::ptrdiff_t row_bytes() const { return row_bytes_; }
  /// The zero point of packed bytes.
  int zero() const { return bytes_.zero + (is_signed_ ? 0 : 128); }

  /// The rows and columns between the windows are left out where a window is one cell long.
  const Window& packed_window() const { return packed_; }
  /// What is packed for so many rows of output.
  std::int64_t bytes_for(int output_rows) const { return packed_.y.needs({0, output_rows}).size() * row_bytes_; }
  /// From a window's corner to each run of taps.
  std::vector<std::ptrdiff_t> run_offsets(int taps_per_run) const;

  void pack_rows(const Rows<const std::byte>& input, Interval output_rows, std::byte* target) const;
  /// The corner of each window in what was packed.
  void locate(const std::byte* packed_input, int output_rows, const std::byte** corners) const;
  /// Both. With no `target`, a window of one tap and no padding is found in the input itself.
  void find_windows(const Rows<const std::byte>& input, Interval output_rows, std::byte* target,
                    const std::byte** corners) const;

 private:
  void convert(Source source, Target target, Extent extent) const;
  std::int8_t flip() const { return static_cast<std::int8_t>(bytes_.flip ^ (is_signed_ ? 0 : -128)); }

  const KernelTable& kernels_;
  Window window_;
  Window packed_;
  Frame input_;
  Operand operand_;
  Int8Input bytes_;
  bool is_signed_;
  std::ptrdiff_t pixel_bytes_;
  std::ptrdiff_t row_bytes_;
};

}  // namespace hone::cpu
