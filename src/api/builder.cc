#include "hone/builder.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <set>

#include "api/model_access.h"
#include "api/sketch.h"
#include "base/text.h"
#include "ops/schema/option_keys.h"

namespace hone {
namespace {

using Role = SketchNode::Role;
using Completion = std::function<void(Graph&, Node&)>;

constexpr std::size_t kBiasOperand = 2;

void check_shape(const Shape& shape) {
  if (std::any_of(shape.begin(), shape.end(), [](std::int32_t size) { return size < 0; }) ||
      rank_of(shape) > kMaxRank) {
    fail("shape {} must have at most {} sizes, none negative", to_string(shape), kMaxRank);
  }
}

Shape operand_shape(const Graph& graph, const Node& node, std::size_t operand, int rank) {
  const Shape& shape = graph.tensors[node.inputs[operand]].shape;
  if (rank_of(shape) != rank)
    fail("operand {} must have rank {}, but its shape is {}", operand, rank, to_string(shape));
  return shape;
}

TensorId add_ints(Graph& graph, const Node& node, std::string_view role, const std::vector<std::int32_t>& values) {
  return graph.add(make_constant(fmt::format("{}/{}", graph.tensors[node.outputs[0]].name, role),
                                 {static_cast<std::int32_t>(values.size())}, values));
}

Completion with_ints(std::string_view role, std::vector<std::int32_t> values) {
  return [role, values = std::move(values)](Graph& graph, Node& node) {
    node.inputs.push_back(add_ints(graph, node, role, values));
  };
}

/// LiteRT's convolutions do not run without a bias.
void complete_bias(Graph& graph, Node& node, std::int32_t channels) {
  if (node.inputs[kBiasOperand] != kNoTensor) return;
  node.inputs[kBiasOperand] =
      graph.add(make_constant(graph.tensors[node.outputs[0]].name + "/bias", {channels}, std::vector<float>(channels)));
}

void complete_depthwise(Graph& graph, Node& node) {
  const std::int32_t channels = operand_shape(graph, node, 1, 4)[3];
  node.options.set(opt::depth_multiplier, channels / std::max(operand_shape(graph, node, 0, 4)[3], 1));
  complete_bias(graph, node, channels);
}

/// Files give TRANSPOSE_CONV its output shape, weights, data and bias, in that order.
void complete_transposed(Graph& graph, Node& node) {
  const Shape image = operand_shape(graph, node, 0, 4);
  const Shape filter = operand_shape(graph, node, 1, 4);
  const auto spread = [&](int axis, const OptionKey<std::int32_t>& key) {
    const std::int64_t stride = node.options.get(key);
    require(stride > 0, "stride {} must be above 0", stride);
    const bool is_same = node.options.get(opt::padding) == Padding::kSame;
    return to_size(is_same ? image[axis] * stride : (image[axis] - 1) * stride + filter[axis]);
  };
  complete_bias(graph, node, filter[0]);
  const TensorId sizes =
      add_ints(graph, node, "shape", {image[0], spread(1, opt::stride_h), spread(2, opt::stride_w), filter[0]});
  node.inputs = {sizes, node.inputs[1], node.inputs[0], node.inputs[kBiasOperand]};
}

void check_bias_add(const Graph& graph, const Node& node) {
  const Shape& shape = graph.tensors[node.inputs[0]].shape;
  const std::int32_t count = operand_shape(graph, node, 1, 1)[0];
  if (shape.empty() || shape.back() != count)
    fail("a bias of {} values does not fit shape {}", count, to_string(shape));
}

Options sliding(Size2d stride, Padding padding) {
  return Options().set(opt::stride_h, stride.height).set(opt::stride_w, stride.width).set(opt::padding, padding);
}

Options to_options(const PoolOptions& pool) {
  return sliding(pool.stride, pool.padding)
      .set(opt::filter_h, pool.window.height)
      .set(opt::filter_w, pool.window.width);
}

Options to_options(const ConvOptions& conv) {
  return sliding(conv.stride, conv.padding)
      .set(opt::dilation_h, conv.dilation.height)
      .set(opt::dilation_w, conv.dilation.width);
}

std::vector<std::int32_t> axes_of(Layout layout) {
  std::vector<std::int32_t> axes = {layout.batch, layout.height, layout.width, layout.channels};
  if (!std::is_permutation(axes.begin(), axes.end(), std::array{0, 1, 2, 3}.begin())) {
    fail("layout {} must name each of the axes 0 to 3 once", to_string(axes));
  }
  return axes;
}

std::uint64_t next_builder_number() {
  static std::atomic<std::uint64_t> count = 0;
  return ++count;
}

}  // namespace

struct Builder::State {
  std::uint64_t number = next_builder_number();
  Sketch sketch;
  std::set<std::pair<Role, std::string>> port_names;

  TensorId position(Node node) const {
    require(node == Node() || node.builder_ == number, "the node belongs to another builder");
    return node == Node() ? kNoTensor : node.index_;
  }

  SketchNode& at(Node node) {
    require(node != Node(), "the node is empty: it was not made by a builder");
    return sketch[position(node)];
  }

  Node append(SketchNode entry) {
    Node node;
    node.builder_ = number;
    node.index_ = static_cast<std::int32_t>(sketch.size());
    sketch.push_back(std::move(entry));
    return node;
  }

  Node add(Op code, const std::vector<Node>& operands, Options options = {}, Completion complete = {},
           Role role = Role::kOperator) {
    SketchNode entry{.role = role,
                     .node = {.op = code, .options = std::move(options)},
                     .result = {.name = fmt::format("{}_{}", to_lower(op_name(code)), sketch.size())},
                     .required = operands.size(),
                     .complete = std::move(complete)};
    for (const Node operand : operands) entry.node.inputs.push_back(position(operand));
    return append(std::move(entry));
  }

  Node add_layer(Op code, const std::vector<Node>& operands, Options options, Completion complete) {
    const Node layer = add(code, operands, std::move(options), std::move(complete));
    at(layer).required = kBiasOperand;
    return layer;
  }

  void claim_name(Role role, const std::string& name) {
    const std::string_view kind = role == Role::kInput ? "input" : "output";
    require(!name.empty(), "an {} needs a name", kind);
    if (!port_names.emplace(role, name).second) fail("there is already an {} {}", kind, quote(name));
  }
};

Builder::Builder() : state_(std::make_unique<State>()) {}
Builder::Builder(Builder&& other) noexcept = default;
Builder& Builder::operator=(Builder&& other) noexcept = default;
Builder::~Builder() = default;

Builder::Node Builder::input(const std::string& name, const Shape& shape) {
  in_context([&] { return "input " + quote(name); }, [&] { check_shape(shape); });
  state_->claim_name(Role::kInput, name);
  return state_->append({.role = Role::kInput, .result = {.name = name, .shape = shape}});
}

Builder::Node Builder::output(const std::string& name, Node x) {
  state_->position(x);
  state_->claim_name(Role::kOutput, name);
  const auto copy = [](Graph& graph, hone::Node& node) {
    node.inputs.push_back(add_ints(graph, node, "shape", Shape(graph.tensors[node.inputs[0]].shape)));
  };
  const Node node = state_->add(Op::RESHAPE, {x}, {}, copy, Role::kOutput);
  state_->at(node).result.name = name;
  return node;
}

Builder::Node Builder::constant(const Shape& shape, std::vector<float> values) {
  check_shape(shape);
  if (std::cmp_not_equal(values.size(), element_count(shape))) {
    fail("a constant of shape {} needs {} values, not {}", to_string(shape), element_count(shape), values.size());
  }
  return state_->append(
      {.role = Role::kConstant,
       .result = make_constant(fmt::format("constant_{}", state_->sketch.size()), shape, std::move(values))});
}

Builder::Node Builder::enter_layout(Node x, Layout layout) {
  return state_->add(Op::TRANSPOSE, {x}, {}, with_ints("axes", axes_of(layout)), Role::kLayoutChange);
}

Builder::Node Builder::leave_layout(Node x, Layout layout) {
  const std::vector<std::int32_t> axes = axes_of(layout);
  std::vector<std::int32_t> inverse(axes.size());
  for (int axis = 0; axis < 4; ++axis) inverse[axes[axis]] = axis;
  return state_->add(Op::TRANSPOSE, {x}, {}, with_ints("axes", inverse), Role::kLayoutChange);
}

Builder::Node Builder::relu(Node x) { return state_->add(Op::RELU, {x}); }

Builder::Node Builder::relu6(Node x) { return state_->add(Op::RELU6, {x}); }

Builder::Node Builder::softmax(Node x) { return state_->add(Op::SOFTMAX, {x}, Options().set(opt::beta, 1)); }

Builder::Node Builder::max_pool(Node x, const PoolOptions& options) {
  return state_->add(Op::MAX_POOL_2D, {x}, to_options(options));
}

Builder::Node Builder::average_pool(Node x, const PoolOptions& options) {
  return state_->add(Op::AVERAGE_POOL_2D, {x}, to_options(options));
}

Builder::Node Builder::conv(Node x, Node weights, Node bias, const ConvOptions& options) {
  return state_->add_layer(Op::CONV_2D, {x, weights, bias}, to_options(options), [](Graph& graph, hone::Node& node) {
    complete_bias(graph, node, operand_shape(graph, node, 1, 4)[0]);
  });
}

Builder::Node Builder::transposed_conv(Node x, Node weights, Node bias, const TransposedConvOptions& options) {
  return state_->add_layer(Op::TRANSPOSE_CONV, {x, weights, bias}, sliding(options.stride, options.padding),
                           complete_transposed);
}

Builder::Node Builder::depthwise_conv(Node x, Node weights, Node bias, const ConvOptions& options) {
  return state_->add_layer(Op::DEPTHWISE_CONV_2D, {x, weights, bias}, to_options(options), complete_depthwise);
}

Builder::Node Builder::fully_connected(Node x, Node weights, Node bias) {
  return state_->add_layer(Op::FULLY_CONNECTED, {x, weights, bias}, {}, [](Graph& graph, hone::Node& node) {
    complete_bias(graph, node, operand_shape(graph, node, 1, 2)[0]);
  });
}

Builder::Node Builder::bias_add(Node x, Node bias) { return state_->add(Op::ADD, {x, bias}, {}, check_bias_add); }

Builder::Node Builder::add(Node x, Node y) { return state_->add(Op::ADD, {x, y}); }

Builder::Node Builder::mul(Node x, Node y) { return state_->add(Op::MUL, {x, y}); }

Builder::Node Builder::concatenate(const std::vector<Node>& parts, std::int32_t axis) {
  require(!parts.empty(), "a concatenation needs at least one part");
  return state_->add(Op::CONCATENATION, parts, Options().set(opt::axis, axis));
}

Builder::Node Builder::transpose(Node x, const std::vector<std::int32_t>& permutation) {
  return state_->add(Op::TRANSPOSE, {x}, {}, with_ints("axes", permutation));
}

Builder::Node Builder::reshape(Node x, const Shape& shape) {
  return state_->add(Op::RESHAPE, {x}, {}, with_ints("shape", shape));
}

void Builder::connect(Node node, std::size_t operand, Node source) {
  SketchNode& entry = state_->at(node);
  if (operand >= entry.node.inputs.size()) {
    fail("node {} has no operand {}: it has {}", quote(entry.result.name), operand, entry.node.inputs.size());
  }
  entry.node.inputs[operand] = state_->position(source);
}

void Builder::set_name(Node node, const std::string& name) {
  SketchNode& entry = state_->at(node);
  if (entry.role == Role::kInput || entry.role == Role::kOutput) {
    fail("{} is an input or output, and keeps its name", quote(entry.result.name));
  }
  entry.result.name = name;
}

Annotations& Builder::annotations(Node node) { return state_->at(node).node.annotations; }

Model Builder::build() const { return ModelAccess::wrap(realize(state_->sketch)); }

}  // namespace hone
