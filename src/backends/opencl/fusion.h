// Which nodes around a convolution or a product run in its kernel.
#pragma once

#include <optional>
#include <vector>

#include "graph/topology.h"
#include "ops/reference/activation.h"

namespace hone::opencl {

/// finish() in kernels/common.cl knows these by number.
enum class Function { kNone, kLeak, kHardSwish, kLogistic, kSwish };

struct Operand {
  NodeId node;
  int input;
};

/// A layer with the PAD before it and its epilogue: function(clamp(clamp(sum + bias) + residual)).
struct Fusion {
  NodeId layer = kNoNode;
  /// In execution order. The kernel runs in the place of the last.
  std::vector<NodeId> nodes;
  std::optional<NodeId> padding;
  Bounds<float> bounds{};
  /// It may have fewer channels than the sum, where a PAD added zeros to it.
  std::optional<Operand> residual;
  Bounds<float> residual_bounds{};
  Function function = Function::kNone;
  /// Of kLeak, for each channel.
  std::vector<float> slopes;
  TensorId output = kNoTensor;
};

bool is_layer(const NodeView& node);

/// The clamp that a node ends with: its fused activation, or all that a ReLU does.
Bounds<float> bounds_of(const NodeView& node);

/// One for each layer among `nodes`, which are in execution order. No node is in two.
std::vector<Fusion> find_fusions(const Graph& graph, std::span<const NodeId> nodes);

}  // namespace hone::opencl
