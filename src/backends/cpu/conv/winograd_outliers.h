// Winograd mixes all inputs of a tile into all of its outputs, and counts on most of that to cancel. A huge input, such
// as a raster's marker for no data, leaves a rounding error that is huge beside the other outputs, and an infinite one
// leaves NaNs. Those outputs are computed again, directly.
#pragma once

#include <algorithm>
#include <bit>
#include <span>

#include "backends/cpu/conv/linear_layer.h"
#include "backends/cpu/packing/input_packer.h"

namespace hone::cpu {

/// Peaks are the bits of floats without a sign, whose order is that of the floats, with NaN last.
inline bool drowns(std::uint32_t tile_peak, std::uint32_t window_peak) {
  // With this ratio between a tile's largest input and a window's, the window's output keeps four digits.
  constexpr std::uint32_t kLog2OfLargestRatio = 5;
  // Above it the transforms could overflow.
  constexpr auto kLargestPeak = std::bit_cast<std::uint32_t>(1e30F);
  return tile_peak > std::min(window_peak + (kLog2OfLargestRatio << 23), kLargestPeak);
}

class WinogradOutliers {
 public:
  WinogradOutliers(const LinearLayer& linear, Bytes weights, WinogradTile tile, const InputPacker& packer,
                   const KernelTable& kernels);

  /// For whole rows of tiles, which `packed` holds. The result does not depend on how many come at once.
  void recompute(const Band& band, Interval tile_rows, std::span<const std::byte> packed_input,
                 const std::byte* const* corners) const;

 private:
  /// `y` and `x` are those of its first output.
  void recompute_tile(const Band& band, const std::byte* corner, int y, int x) const;
  std::ptrdiff_t offset_of(int row, int column) const { return row * row_bytes_ + column * pixel_bytes_; }

  const KernelTable& kernels_;
  WinogradTile tile_;
  int taps_;
  int depth_;
  Frame output_;
  std::ptrdiff_t pixel_bytes_;
  std::ptrdiff_t row_bytes_;
  /// From a tile's corner to a few pixels, of which every window has one.
  std::vector<std::ptrdiff_t> probes_;
  Bytes weights_;
  std::vector<float> bias_;
  FloatClamp clamp_;
};

}  // namespace hone::cpu
