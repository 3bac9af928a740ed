// The weights of a convolution or fully connected layer, packed as GemmCall reads them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "backends/cpu/layer.h"
#include "ops/linear.h"

namespace hone::cpu {

/// What the matrix kernel multiplies. Bytes need an instruction for them, and weights that fit INT8 once their
/// zero point is taken off; otherwise 8-bit layers are widened.
enum class Operand { kFloat, kInt16, kBytes };

constexpr int operand_bytes(Operand operand) {
  return operand == Operand::kFloat ? 4 : operand == Operand::kInt16 ? 2 : 1;
}

/// The weights as a matrix: for each output channel, `runs` runs of `run_length` values.
struct WeightMatrix {
  int channels;
  /// Each group of output channels reads its own input channels.
  int groups;
  int runs;
  int run_length;
  /// In elements of the stored tensor, from one channel to the next, and along a channel's values.
  int channel_stride;
  int value_stride;
};

struct Panel {
  Interval channels;
  int group;
  const std::byte* data;
  std::size_t bytes;
};

struct Panels {
  /// The node's weights and bias must be constants.
  Panels(const NodeView& node, const WeightMatrix& matrix, const std::optional<LinearQuantization>& quantization,
         const Toolkit& toolkit);

  Operand operand;
  /// 4-byte groups in a run. The last is filled up with zero weights.
  int run_groups;
  std::vector<Panel> list;
  std::size_t bytes = 0;
};

}  // namespace hone::cpu
