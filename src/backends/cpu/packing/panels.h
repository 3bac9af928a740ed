// The weights of a convolution or fully connected layer, packed as GemmCall reads them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "backends/cpu/layers/layer.h"

namespace hone::cpu {

/// What the matrix kernel multiplies: pixels of one type by weights of the same, or of the second.
enum class Operand { kFloat, kInt16, kInt16ByInt8, kInt8, kBFloat16 };

constexpr int pixel_element_bytes(Operand operand) {
  return operand == Operand::kFloat ? 4 : operand == Operand::kInt8 ? 1 : 2;
}

/// The weights as a matrix: for each output channel, `runs` runs of `run_length` values.
struct WeightMatrix {
  int channels;
  /// Each group of output channels reads its own input channels.
  int groups;
  int runs;
  int run_length;
  /// In elements of `values`, from one channel to the next, and along a channel's values.
  int channel_stride;
  int value_stride;

  DataType type = DataType::kFloat32;
  const void* values = nullptr;
  std::int32_t zero_point = 0;
  /// Four bytes for each channel, from which its sum starts; may be null.
  const std::byte* bias = nullptr;
  /// For Operand::kInt8: the zero point that the pixels keep.
  std::int32_t pixel_zero_point = 0;
  /// And what is added to each weight, less its zero point, to make it fit a byte; see PixelShare.
  std::int32_t byte_shift = 0;

  WeightMatrix with(const void* data) const {
    WeightMatrix matrix = *this;
    matrix.values = data;
    return matrix;
  }
  /// Some of the channels of one group.
  WeightMatrix only(Interval some) const;
};

struct Panel {
  Interval channels;
  int group;
  /// From the start of all panels: the row of starting sums, and the weights after it.
  std::size_t start;
  std::size_t weights;
  /// Of one run's weights, and of the whole panel.
  std::size_t run_bytes;
  std::size_t bytes;
};

/// The one to fetch while `panel`, an element of `panels`, is in use. The first follows the last, for the next chunk.
inline const Panel& next_panel(std::span<const Panel> panels, const Panel& panel) {
  return &panel == &panels.back() ? panels.front() : (&panel)[1];
}

/// Where each panel lies in the packed weights.
struct Panels {
  /// A panel is as wide as the matrix kernel takes it, unless `vectors` is given.
  Panels(const WeightMatrix& matrix, Operand packed_for, const KernelTable& kernels, int vectors = 0);

  /// `target` is zeroed, or was filled by an earlier call.
  void pack(const WeightMatrix& matrix, std::byte* target) const;
  /// Those that start within `channels`.
  std::span<const Panel> within(Interval channels) const;
  /// A call for all runs of a panel, without its pixels, run offsets and output.
  GemmCall call(const std::byte* packed, const Panel& panel, const Panel& next) const;

  Operand operand;
  Gemm gemm;
  const RowKernels* movers;
  int lanes;
  /// The channels of a whole panel.
  int width;
  int runs;
  /// 4-byte groups of pixels in a run. They are filled up with zero weights.
  int run_groups;
  std::vector<Panel> list;
  std::size_t bytes = 0;
};

}  // namespace hone::cpu
