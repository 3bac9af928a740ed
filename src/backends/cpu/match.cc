#include "backends/cpu/match.h"

#include <algorithm>
#include <array>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/layers.h"
#include "ops/registry.h"
#include "passes/fold_constants.h"

namespace hone {
namespace cpu {
namespace {

LinearLayout operands_of(const NodeView& node) { return find_operator(node.node())->linear.value_or(LinearLayout()); }

bool has_tuned_types(const NodeView& node) {
  if (!node.has_input(0) || node.output_count() != 1) return false;
  const DataType type = node.output().type;
  const Tensor& data = node.input(operands_of(node).data);
  return (type == DataType::kFloat32 || is_8_bit(type)) && data.type == type && data.elements() > 0 &&
         node.output().elements() > 0;
}

bool is_packable(const Tensor& tensor) {
  return tensor.is_constant() && !tensor.sparsity && tensor.annotations.find<FoldedFromShapes>() == nullptr;
}

bool has_constant_weights(const NodeView& node) {
  const int bias = operands_of(node).bias;
  return has_tuned_types(node) && is_packable(node.input(1)) &&
         (!node.has_input(bias) || is_packable(node.input(bias)));
}

bool is_constant_convolution(const NodeView& node) {
  return (node.op() == Op::CONV_2D || node.op() == Op::DEPTHWISE_CONV_2D) && has_constant_weights(node);
}

bool is_tuned_convolution(const NodeView& node) {
  return is_constant_convolution(node) && node.input(1).type == node.output().type;
}

bool is_hybrid_convolution(const NodeView& node) {
  return is_constant_convolution(node) && node.output().type == DataType::kFloat32 &&
         (node.input(1).type == DataType::kInt8 || node.input(1).type == DataType::kInt4);
}

std::optional<Layer> make_layer(const NodeView& node, const Uses& uses, const Toolkit& toolkit, Match& match) {
  if (node.op() == Op::FULLY_CONNECTED && has_constant_weights(node)) {
    if (node.input(1).type == node.output().type) return fully_connected_layer(node, toolkit);
    return node.output().type == DataType::kFloat32 ? hybrid_layer(node, toolkit) : std::nullopt;
  }
  if (node.op() == Op::TRANSPOSE_CONV && has_constant_weights(node) && node.input(1).type == node.output().type) {
    return transposed_convolution_layer(node, toolkit);
  }
  if (node.op() == Op::BATCH_MATMUL) {
    match.inputs.push_back(node.input_id(1));
    return matmul_layer(node, toolkit);
  }
  if (node.op() == Op::SOFTMAX) return softmax_layer(node, toolkit);
  if (node.op() == Op::MEAN) {
    const std::optional<Layer> layer = line_mean_layer(node, toolkit);
    return layer ? layer : mean_layer(node, toolkit);
  }
  if (node.op() == Op::MAX_POOL_2D || node.op() == Op::AVERAGE_POOL_2D) return pool_layer(node, toolkit);
  if (is_hybrid_convolution(node)) return hybrid_convolution_layer(node, toolkit);
  if (!is_tuned_convolution(node)) return std::nullopt;

  Window window = Window::of(node);
  const NodeId producer = uses.producer(node.input_id(0));
  if (producer != kNoNode && is_absorbed({node.graph(), producer}, uses)) {
    const NodeView pad(node.graph(), producer);
    const std::vector<std::int64_t> cells = pad.constant_ints(1);
    window.y.input = pad.input(0).shape[1];
    window.x.input = pad.input(0).shape[2];
    window.y.padding += static_cast<int>(cells[2]);
    window.x.padding += static_cast<int>(cells[4]);
    match.nodes.insert(match.nodes.begin(), producer);
    match.inputs[0] = pad.input_id(0);
  }
  return windowed_layer(node, window, uses, toolkit);
}

}  // namespace

/// A PAD of an image's rows and columns with real zeros, which only a convolution reads.
bool is_absorbed(const NodeView& node, const Uses& uses) {
  if (node.op() != Op::PAD || node.has_input(2) || !node.input(1).is_constant() || !has_tuned_types(node)) return false;
  const std::optional<NodeId> reader = uses.sole_consumer(node.output_id());
  if (!reader || !is_tuned_convolution({node.graph(), *reader})) return false;
  const Shape& before = node.input(0).shape;
  const Shape& after = node.output().shape;
  return before[0] == after[0] && before[3] == after[3];
}

std::optional<Match> match_layer(const NodeView& node, const Uses& uses, const Toolkit& toolkit) {
  if (!has_tuned_types(node)) return std::nullopt;
  Match match{.nodes = {node.id()}, .inputs = {node.input_id(operands_of(node).data)}, .output = node.output_id()};
  std::optional<Layer> layer = make_layer(node, uses, toolkit, match);
  if (!layer) return std::nullopt;
  match.layer = std::move(*layer);
  return match;
}

}  // namespace cpu

bool has_tuned_kernel(const Operator& declared) {
  constexpr std::array kLayers = {Op::CONV_2D,        Op::DEPTHWISE_CONV_2D, Op::FULLY_CONNECTED,
                                  Op::TRANSPOSE_CONV, Op::BATCH_MATMUL,      Op::SOFTMAX,
                                  Op::MEAN,           Op::MAX_POOL_2D,       Op::AVERAGE_POOL_2D};
  return declared.is_elementwise || std::ranges::count(kLayers, declared.code) > 0;
}

}  // namespace hone
