#include "backends/cpu/compile/match.h"

#include <algorithm>
#include <array>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/layers/layers.h"
#include "ops/families/run_only.h"
#include "ops/recurrent/lstm.h"
#include "ops/reference/linear_per_channel.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "passes/engine/fold_constants.h"

namespace hone {
namespace cpu {
namespace {

LinearLayout operands_of(const NodeView& node) { return find_operator(node.node())->linear.value_or(LinearLayout()); }

bool has_tuned_types(const NodeView& node) {
  if (!node.has_input(0) || node.output_count() != 1) return false;
  if (find_operator(node.node())->linear && has_per_channel_zero_points(node)) return false;
  const DataType type = node.output().type;
  const Tensor& data = node.input(operands_of(node).data);
  return (type == DataType::kFloat32 || is_8_bit(type)) && data.type == type && data.elements() > 0 &&
         node.output().elements() > 0;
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

bool is_dynamic_range_convolution(const NodeView& node) {
  return is_constant_convolution(node) && node.output().type == DataType::kFloat32 &&
         (node.input(1).type == DataType::kInt8 || node.input(1).type == DataType::kInt4);
}

bool is_int16(const NodeView& node) {
  return node.input(0).type == DataType::kInt16 && node.output().type == DataType::kInt16;
}

std::optional<Layer> match_convolution(const NodeView& node, const Uses& uses, const Toolkit& toolkit, Match& match) {
  if (is_int16(node)) return int16_layer(node, toolkit);
  if (is_dynamic_range_convolution(node)) return dynamic_range_convolution_layer(node, toolkit);
  if (!is_tuned_convolution(node)) return std::nullopt;

  Window window = Window::of(node);
  const NodeId producer = uses.producer(node.input_id(0));
  if (producer != kNoNode && is_absorbed({node.graph(), producer}, uses)) {
    const NodeView pad(node.graph(), producer);
    window.absorb(pad);
    match.nodes.insert(match.nodes.begin(), producer);
    match.inputs[0] = pad.input_id(0);
  }
  return windowed_layer(node, window, uses, toolkit);
}

std::optional<Layer> upsampling_layer(const NodeView& node, const Toolkit& toolkit) {
  if (!has_constant_weights(node) || node.input(1).type != node.output().type) return std::nullopt;
  return transposed_convolution_layer(node, toolkit);
}

using MakeLayer = std::optional<Layer> (*)(const NodeView&, const Toolkit&);
using Matcher = std::optional<Layer> (*)(const NodeView&, const Uses&, const Toolkit&, Match&);

/// A node by itself, in any types that the layer takes.
template <MakeLayer kMake>
std::optional<Layer> alone(const NodeView& node, const Uses& /*uses*/, const Toolkit& toolkit, Match& /*match*/) {
  return kMake(node, toolkit);
}

/// The same where the data and the output are both floats, or the same kind of byte.
template <MakeLayer kMake>
std::optional<Layer> in_tuned_types(const NodeView& node, const Uses& /*uses*/, const Toolkit& toolkit,
                                    Match& /*match*/) {
  return has_tuned_types(node) ? kMake(node, toolkit) : std::nullopt;
}

std::optional<Layer> match_matmul(const NodeView& node, const Uses& /*uses*/, const Toolkit& toolkit, Match& match) {
  if (!is_packable(node.input(1))) match.inputs.push_back(node.input_id(1));
  return has_tuned_types(node) ? matmul_layer(node, toolkit) : std::nullopt;
}

std::optional<Layer> match_fully_connected(const NodeView& node, const Uses& uses, const Toolkit& toolkit,
                                           Match& match) {
  // Fewer rows do not pay for packing the weights in each run.
  constexpr int kLeastRows = 4;
  const DataType type = node.output().type;
  if (is_int16(node)) return int16_layer(node, toolkit);
  if (has_constant_weights(node)) {
    if (node.input(1).type == type) return fully_connected_layer(node, toolkit);
    return type == DataType::kFloat32 ? dynamic_range_layer(node, toolkit) : std::nullopt;
  }
  const bool is_product = !node.input(1).is_constant() && node.input(1).type == type && !node.has_input(2) &&
                          node.option(opt::activation) == Activation::kNone &&
                          node.output().elements() / node.input(1).shape[0] >= kLeastRows;
  return is_product ? match_matmul(node, uses, toolkit, match) : std::nullopt;
}

std::optional<Layer> match_lstm(const NodeView& node, const Uses& /*uses*/, const Toolkit& toolkit, Match& match) {
  constexpr LstmOperands kAt;
  std::optional<Layer> layer = lstm_layer(node, toolkit);
  if (layer)
    match.inputs.insert(match.inputs.end(), {node.input_id(kAt.output_state), node.input_id(kAt.cell_state())});
  return layer;
}

std::optional<Layer> match_fused(const NodeView& node, const Uses& /*uses*/, const Toolkit& toolkit, Match& match) {
  const Annotations& argument = node.node().annotations;
  match.inputs = node.node().inputs;
  if (argument.find<Attention>() != nullptr) return attention_layer(node, toolkit);
  return argument.find<LayerNorm>() != nullptr ? norm_layer(node, toolkit) : view_layer(node, toolkit);
}

struct Tuned {
  Op op;
  Matcher match;
};

constexpr std::array kTuned = {
    Tuned{Op::CONV_2D, match_convolution},
    Tuned{Op::DEPTHWISE_CONV_2D, match_convolution},
    Tuned{Op::TRANSPOSE_CONV, alone<upsampling_layer>},
    Tuned{Op::FULLY_CONNECTED, match_fully_connected},
    Tuned{Op::BATCH_MATMUL, match_matmul},
    Tuned{Op::LSTM, match_lstm},
    Tuned{Op::UNIDIRECTIONAL_SEQUENCE_LSTM, match_lstm},
    Tuned{Op::SOFTMAX, in_tuned_types<softmax_layer>},
    Tuned{Op::LOG_SOFTMAX, alone<function_layer>},
    Tuned{Op::EXP, alone<function_layer>},
    Tuned{Op::LOG, alone<function_layer>},
    Tuned{Op::SQRT, alone<function_layer>},
    Tuned{Op::RSQRT, alone<function_layer>},
    Tuned{Op::ELU, alone<function_layer>},
    Tuned{Op::QUANTIZE, alone<quantize_layer>},
    Tuned{Op::MAX_POOL_2D, in_tuned_types<pool_layer>},
    Tuned{Op::AVERAGE_POOL_2D, in_tuned_types<pool_layer>},
    Tuned{Op::MEAN, alone<reduction_layer>},
    Tuned{Op::SUM, alone<reduction_layer>},
    Tuned{Op::REDUCE_MAX, alone<reduction_layer>},
    Tuned{Op::REDUCE_MIN, alone<reduction_layer>},
    Tuned{Op::ARG_MAX, alone<reduction_layer>},
    Tuned{Op::ARG_MIN, alone<reduction_layer>},
    Tuned{Op::RESIZE_BILINEAR, alone<resize_layer>},
    Tuned{Op::RESIZE_NEAREST_NEIGHBOR, alone<resize_layer>},
    Tuned{Op::TRANSPOSE, alone<view_layer>},
    Tuned{Op::SLICE, alone<view_layer>},
    Tuned{Op::STRIDED_SLICE, alone<view_layer>},
    Tuned{Op::BROADCAST_TO, alone<view_layer>},
    Tuned{Op::PAD, alone<pad_layer>},
    Tuned{Op::PADV2, alone<pad_layer>},
};

/// Null if the operator has no layer.
Matcher matcher_of(Op op) {
  const auto* found = std::ranges::find(kTuned, op, &Tuned::op);
  return found != kTuned.end() ? found->match : nullptr;
}

}  // namespace

bool is_packable(const Tensor& tensor) {
  return tensor.is_constant() && !tensor.sparsity && tensor.annotations.find<FoldedFromShapes>() == nullptr;
}

bool is_absorbed(const NodeView& node, const Uses& uses) {
  const std::optional<NodeView> reader = convolution_after_pad(node, uses);
  return reader && has_tuned_types(node) && is_tuned_convolution(*reader);
}

std::optional<Match> match_layer(const NodeView& node, const Uses& uses, const Toolkit& toolkit) {
  const Matcher matcher = fused_operator(node.node()) != nullptr ? match_fused : matcher_of(node.op());
  if (matcher == nullptr) return std::nullopt;
  const int data = operands_of(node).data;
  if (node.input(data).elements() == 0 || node.output().elements() == 0) return std::nullopt;
  Match match{.nodes = {node.id()}, .inputs = {node.input_id(data)}, .output = node.output_id()};
  std::optional<Layer> layer = matcher(node, uses, toolkit, match);
  if (!layer) return std::nullopt;
  match.layer = std::move(*layer);
  return match;
}

}  // namespace cpu

bool has_tuned_kernel(const Operator& declared) {
  return declared.is_elementwise || cpu::matcher_of(declared.code) != nullptr;
}

}  // namespace hone
