// x86 without VNNI multiplies bytes fastest by adding two or four products in 16 bits. That is exact for any unsigned
// inputs if the weights that meet there are small together. Nearly all are, so the few others are taken out when they
// are packed, and their products are added one by one.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/packing/panels.h"

namespace hone::cpu {

struct BoundedWeights {
  /// Of INT8 values, at most 65,536 to a channel. Nothing if so many are too large that int16 products are faster.
  static std::optional<BoundedWeights> of(const WeightMatrix& matrix, bool has_many_pixels, const KernelTable& kernels);

  void remove_outliers(const Panels& panels, std::byte* packed) const;

  /// The pixels are transposed once for all panels, so that an outlier meets a vector of them at a time.
  static std::int64_t column_bytes(const Panels& panels, int pixels);
  void find_columns(const GemmCall& call, std::byte* columns, const KernelTable& kernels) const;

  /// A call for all runs of that panel.
  void multiply(const GemmCall& call, int panel, const std::byte* columns, const KernelTable& kernels) const;

  std::span<const Outlier> in_panel(int panel) const;

  bool adds_quads;
  /// By vector of channels, then along the window, so that few wait for the sum of the one before.
  std::vector<Outlier> outliers;
  /// Where those of each panel start, and where the last end.
  std::vector<std::size_t> panel_starts;
};

}  // namespace hone::cpu
