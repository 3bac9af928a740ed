#pragma once

#include <memory>

#include "backends/cpu/packing/panels.h"
#include "ops/reference/fixed_point.h"

namespace hone::cpu {

/// Byte weights that were shifted to fit their type put the sum of each window, times the shift, into all of its
/// pixel's sums. This takes it out again. The windows are summed by the same product, with a panel of ones.
class PixelShare {
 public:
  PixelShare(const WeightMatrix& matrix, const KernelTable& kernels);

  /// Of each window's sum.
  std::ptrdiff_t line_bytes() const { return std::ptrdiff_t{4} * ones_.lanes; }

  /// What the product makes of this is each window's sum. It has the pixels and runs of `call`.
  GemmCall summing(GemmCall call, std::byte* windows) const;
  /// What has to be added to a pixel's sums.
  std::int32_t remedy(const std::byte* windows, int pixel) const {
    return wrap(std::int64_t{-shift_} * *reinterpret_cast<const std::int32_t*>(windows + pixel * line_bytes()));
  }
  void remove(const std::byte* windows, Target sums, Extent extent) const {
    kernels_.add_to_lines({windows, line_bytes()}, -shift_, sums, extent);
  }
  /// The remedy of each pixel of a call at once, where the kernels have sum_windows.
  void find_remedies(const GemmCall& call, std::int32_t* remedies) const {
    kernels_.sum_windows(call, run_bytes_, -shift_, remedies);
  }

 private:
  const KernelTable& kernels_;
  int run_bytes_;
  std::int32_t shift_;
  Panels ones_;
  std::shared_ptr<std::byte> packed_;
};

}  // namespace hone::cpu
