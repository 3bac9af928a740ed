// x86 without VNNI multiplies bytes fastest by adding two or four products in 16 bits. That is exact for any unsigned
// inputs if the weights that meet there are small together. Nearly all are, so the few others are taken out when they
// are packed, and their products are added one by one.
#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/packing/panels.h"

namespace hone::cpu {

struct BoundedWeights {
  struct Outlier {
    int channel;
    int run;
    int position;
    int weight;
  };

  /// Of INT8 values. Nothing if so many are too large that int16 products are faster.
  static std::optional<BoundedWeights> of(const WeightMatrix& matrix);

  void remove_outliers(const Panels& panels, std::byte* packed) const;
  /// A call for all runs of the panel that starts at that channel.
  void multiply(const GemmCall& call, int first_channel, const BoundedKernels& kernels) const;

  bool adds_quads;
  /// By channel.
  std::vector<Outlier> outliers;
};

}  // namespace hone::cpu
