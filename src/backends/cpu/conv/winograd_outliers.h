// Winograd mixes all inputs of a tile into all of its outputs, and counts on most of that to cancel. A huge input, such
// as a raster's marker for no data, leaves a rounding error that is huge beside the other outputs, and an infinite one
// leaves NaNs. Those outputs are computed again, directly.
#pragma once

#include <span>

#include "backends/cpu/conv/linear_layer.h"
#include "backends/cpu/packing/input_packer.h"

namespace hone::cpu {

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
