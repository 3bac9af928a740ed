#include "backends/cpu/conv/convolutions.h"

#include <algorithm>

#include "backends/cpu/conv/linear_layers.h"
#include "ops/reference/activation.h"
#include "ops/schema/option_keys.h"

namespace hone::cpu {
namespace {

/// Against the dense product of int16, with half of the inputs zero and the others mostly small.
constexpr double kBoundedSpeed = 1.55;

/// Whether many of the values are likely to be zero: they come from a ReLU, perhaps moved or joined since.
bool is_rectified(const Graph& graph, const Uses& uses, TensorId tensor) {
  constexpr int kMostMoves = 8;
  for (int move = 0; move < kMostMoves && uses.producer(tensor) != kNoNode; ++move) {
    const NodeView node(graph, uses.producer(tensor));
    const Activation activation =
        node.op() == Op::RELU || node.op() == Op::RELU6 ? activation_of(node.op()) : node.option(opt::activation);
    if (activation == Activation::kRelu || activation == Activation::kRelu6) return true;
    const bool moves = node.op() == Op::PAD || node.op() == Op::RESHAPE || node.op() == Op::CONCATENATION ||
                       node.op() == Op::RESIZE_NEAREST_NEIGHBOR || node.op() == Op::STRIDED_SLICE;
    if (!moves) break;
    tensor = node.input_id(0);
  }
  return false;
}

Layer fastest_layer(const LinearLayer& linear, const Toolkit& toolkit) {
  const KernelTable& kernels = toolkit.kernels;
  if (is_narrow(linear, kernels)) return narrow_layer(linear, toolkit);
  if (!linear.quantization && toolkit.may_round && kernels.gemm_bfloat16.run != nullptr)
    return dense_layer(linear, toolkit);
  const bool has_bytes = linear.takes_int8(kernels);
  const bool bounds = !has_bytes && can_bound_sums(linear, kernels);
  const bool skips =
      can_skip_zeros(linear, kernels) && is_rectified(linear.node.graph(), toolkit.uses, linear.node.input_id(0));
  const double speed = has_bytes ? kernels.gemm_int8.speed : bounds ? kBoundedSpeed : skips ? kernels.sparse.speed : 1;
  if (std::optional<Layer> layer = winograd_layer(linear, speed, toolkit)) return std::move(*layer);
  if (std::optional<Layer> layer = winograd_1d_layer(linear, speed, toolkit)) return std::move(*layer);
  if (!skips && can_pair(linear, toolkit)) {
    if (std::optional<Layer> layer = paired_layer(linear, toolkit)) return std::move(*layer);
  }
  return bounds ? bounded_layer(linear, toolkit) : skips ? sparse_layer(linear, toolkit) : dense_layer(linear, toolkit);
}

}  // namespace

Layer windowed_layer(const NodeView& node, const Window& window, const Toolkit& toolkit) {
  std::optional<Layer> layer =
      depthwise_layer(LinearLayer::of_convolution(node, window, node.input(0).shape, toolkit), toolkit);
  return layer ? std::move(*layer)
               : fastest_layer(LinearLayer::of_convolution(node, as_column(window), node.input(0).shape, toolkit),
                               toolkit);
}

Layer fully_connected_layer(const NodeView& node, const Toolkit& toolkit) {
  return fastest_layer(LinearLayer::of_fully_connected(node, toolkit), toolkit);
}

std::optional<Layer> depthwise_layer(const LinearLayer& linear, const Toolkit& toolkit) {
  if (linear.node.op() != Op::DEPTHWISE_CONV_2D || linear.input.channels != linear.output.channels) return std::nullopt;
  return linear.quantization ? int8_depthwise_layer(linear, toolkit) : float_depthwise_layer(linear, toolkit);
}

}  // namespace hone::cpu
