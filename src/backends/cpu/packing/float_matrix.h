// Float weights with a row for each channel, read in the order in which they are stored: ONNX has them transposed.
#pragma once

#include "backends/cpu/ukernels/kernel_table.h"
#include "graph/graph.h"
#include "ops/layout/window.h"

namespace hone::cpu {

/// Whole weights are for counting, or for integers that floats carry, and only a plain sum of those is exact.
bool are_whole(const Bytes& weights);

struct FloatMatrix {
  /// What a constant holds, without making a transpose that it only stands for. `owner` keeps it alive.
  static FloatMatrix of(const Tensor& weights, Bytes& owner);

  /// Writes a line of some channels for each place of `depth`, filled up with zeros to whole vectors.
  void copy_across(Interval channels, Interval depth, Target lines, const RowKernels& kernels, int lanes) const;

  /// It may not be aligned.
  const std::byte* data;
  /// In floats. One of them is 1.
  std::ptrdiff_t channel_stride;
  std::ptrdiff_t value_stride;
};

}  // namespace hone::cpu
