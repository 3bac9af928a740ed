#include "backends/cpu/compile/match.h"

#include <algorithm>
#include <array>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/layers/layers.h"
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

/// Makes the step start with the PAD before its node.
void absorb_pad(const NodeView& pad, Window& window, Step& step) {
  window.absorb(pad);
  step.nodes.insert(step.nodes.begin(), pad.id());
  step.inputs[0] = pad.input_id(0);
}

std::optional<Layer> match_convolution(const NodeView& node, const Toolkit& toolkit, Step& step) {
  if (is_int16(node)) return int16_layer(node, toolkit);
  if (is_dynamic_range_convolution(node)) return dynamic_range_convolution_layer(node, toolkit);
  if (!is_tuned_convolution(node)) return std::nullopt;

  Window window = Window::of(node);
  const NodeId producer = toolkit.uses.producer(node.input_id(0));
  if (producer != kNoNode && convolution_after_pad({node.graph(), producer}, toolkit.uses))
    absorb_pad({node.graph(), producer}, window, step);
  return windowed_layer(node, window, toolkit);
}

std::optional<Layer> match_pool(const NodeView& node, const Toolkit& toolkit, Step& step) {
  if (!has_tuned_types(node)) return std::nullopt;
  Window window = Window::of(node);
  const NodeId producer = toolkit.uses.producer(node.input_id(0));
  if (producer != kNoNode && pool_can_skip({node.graph(), producer}, node, toolkit.uses))
    absorb_pad({node.graph(), producer}, window, step);
  return pool_layer(node, window, toolkit);
}

std::optional<Layer> upsampling_layer(const NodeView& node, const Toolkit& toolkit) {
  if (!has_constant_weights(node)) return std::nullopt;
  if (node.input(1).type != node.output().type) return dynamic_range_transposed_layer(node, toolkit);
  return transposed_convolution_layer(node, node.input(1), toolkit);
}

using MakeLayer = std::optional<Layer> (*)(const NodeView&, const Toolkit&);
using Matcher = std::optional<Layer> (*)(const NodeView&, const Toolkit&, Step&);

/// A node by itself, in any types that the layer takes.
template <MakeLayer kMake>
std::optional<Layer> alone(const NodeView& node, const Toolkit& toolkit, Step& /*step*/) {
  return kMake(node, toolkit);
}

/// The same where the data and the output are both floats, or the same kind of byte.
template <MakeLayer kMake>
std::optional<Layer> in_tuned_types(const NodeView& node, const Toolkit& toolkit, Step& /*step*/) {
  return has_tuned_types(node) ? kMake(node, toolkit) : std::nullopt;
}

std::optional<Layer> match_matmul(const NodeView& node, const Toolkit& toolkit, Step& step) {
  if (!is_packable(node.input(1))) step.inputs.push_back(node.input_id(1));
  return has_tuned_types(node) ? matmul_layer(node, toolkit) : std::nullopt;
}

std::optional<Layer> match_fully_connected(const NodeView& node, const Toolkit& toolkit, Step& step) {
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
  return is_product ? match_matmul(node, toolkit, step) : std::nullopt;
}

std::optional<Layer> match_lstm(const NodeView& node, const Toolkit& toolkit, Step& step) {
  constexpr LstmOperands kAt;
  std::optional<Layer> layer = lstm_layer(node, toolkit);
  if (layer) step.inputs.insert(step.inputs.end(), {node.input_id(kAt.output_state), node.input_id(kAt.cell_state())});
  return layer;
}

std::optional<Layer> match_view(const NodeView& node, const Toolkit& toolkit, Step& step) {
  const std::optional<ViewOf> seen = merged_view(node, toolkit.uses, step.seen);
  if (!seen || can_borrow(*seen, node.graph(), toolkit.uses)) return std::nullopt;
  step.inputs = {seen->source};
  if (!step.seen.empty()) step.pattern = "VIEW";
  return view_layer(node.graph().tensors[seen->source], seen->view, node.output());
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
    Tuned{Op::DEQUANTIZE, alone<quantize_layer>},
    Tuned{Op::MAX_POOL_2D, match_pool},
    Tuned{Op::AVERAGE_POOL_2D, match_pool},
    Tuned{Op::MEAN, alone<reduction_layer>},
    Tuned{Op::SUM, alone<reduction_layer>},
    Tuned{Op::REDUCE_MAX, alone<reduction_layer>},
    Tuned{Op::REDUCE_MIN, alone<reduction_layer>},
    Tuned{Op::ARG_MAX, alone<reduction_layer>},
    Tuned{Op::ARG_MIN, alone<reduction_layer>},
    Tuned{Op::RESIZE_BILINEAR, alone<resize_layer>},
    Tuned{Op::RESIZE_NEAREST_NEIGHBOR, alone<resize_layer>},
    Tuned{Op::TRANSPOSE, match_view},
    Tuned{Op::SLICE, match_view},
    Tuned{Op::STRIDED_SLICE, match_view},
    Tuned{Op::BROADCAST_TO, match_view},
    Tuned{Op::PAD, alone<pad_layer>},
    Tuned{Op::PADV2, alone<pad_layer>},
};

/// Null if the operator has no layer.
Matcher matcher_of(Op op) {
  const auto found = std::ranges::find(kTuned, op, &Tuned::op);
  return found != kTuned.end() ? found->match : nullptr;
}

}  // namespace

bool is_packable(const Tensor& tensor) {
  return tensor.is_constant() && !tensor.sparsity && tensor.annotations.find<FoldedFromShapes>() == nullptr;
}

bool can_borrow(const ViewOf& seen, const Graph& graph, const Uses& uses) {
  return seen.view.is_prefix() &&
         (element_count(seen.view.sizes) == graph.tensors[seen.source].elements() || uses.is_graph_output(seen.source));
}

Patterns::Patterns(const Graph& graph, std::span<const NodeId> nodes, const Uses& uses)
    : uses_(uses), softmaxes_(graph.nodes.size(), kNoNode) {
  for (const NodeId id : nodes) {
    if (graph.nodes[id].op != Op::SOFTMAX || NodeView(graph, id).output().type != DataType::kFloat32) continue;
    for (const NodeId last : attention_ends({graph, id}, uses)) softmaxes_[last] = id;
  }
}

bool Patterns::ends_pattern(const NodeView& node) const {
  return softmaxes_[node.id()] != kNoNode || node.node().annotations.find<NormPattern>() != nullptr;
}

bool Patterns::has_layer(const NodeView& node) { return node.output_count() == 1 && matcher_of(node.op()) != nullptr; }

std::optional<FusedLayer> Patterns::match(const NodeView& node, const Toolkit& toolkit) const {
  if (node.output_count() != 1 || node.output().elements() == 0) return std::nullopt;
  Step step{.nodes = {node.id()}, .outputs = {node.output_id()}};
  const auto* pattern = node.node().annotations.find<NormPattern>();
  if (auto norm = pattern != nullptr ? pattern->at_present_shapes(node.graph(), uses_) : nullptr) {
    step.seen = pattern->members;
    step.inputs = {pattern->source};
    step.pattern = "LAYER_NORM";
    return FusedLayer{std::move(step), norm_layer(node, std::move(norm), toolkit)};
  }
  const NodeId softmax = softmaxes_[node.id()];
  if (auto attention =
          softmax != kNoNode ? find_attention({node.graph(), softmax}, node.id(), uses_, step.seen) : std::nullopt) {
    step.inputs = attention->inputs;
    step.pattern = "ATTENTION";
    step.pattern_multiply_adds = std::ssize(attention->result.starts) * attention->queries * attention->keys *
                                 (attention->depth + attention->value_depth);
    return FusedLayer{std::move(step), attention_layer(std::move(*attention), toolkit)};
  }
  step.seen.clear();
  const Matcher matcher = has_trait(node, kReshape) ? match_view : matcher_of(node.op());
  const int data = operands_of(node).data;
  if (matcher == nullptr || node.input(data).elements() == 0) return std::nullopt;
  step.inputs = {node.input_id(data)};
  std::optional<Layer> layer = node.blame([&] { return matcher(node, toolkit, step); });
  return layer ? std::optional(FusedLayer{std::move(step), std::move(*layer)}) : std::nullopt;
}

}  // namespace cpu

bool has_tuned_kernel(const Operator& declared) {
  return declared.has(kElementwise) || cpu::matcher_of(declared.code) != nullptr;
}

}  // namespace hone
