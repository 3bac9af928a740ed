#include "backends/opencl/fusion.h"

#include <algorithm>

#include "ops/layout/window.h"
#include "ops/reference/elementwise.h"
#include "ops/schema/option_keys.h"

namespace hone::opencl {
namespace {

bool is_relu(Op op) { return op == Op::RELU_0_TO_1 || activation_of(op) != Activation::kNone; }

class Fuser {
 public:
  Fuser(const Graph& graph, std::span<const NodeId> nodes)
      : graph_(graph), uses_(graph, nodes), taken_(graph.nodes.size()) {}

  Fusion fuse(const NodeView& layer) {
    fusion_ = {.layer = layer.id(), .bounds = bounds_of(layer)};
    take_padding(layer);
    take(layer);
    take_relus(fusion_.bounds);
    if (take_residual()) take_relus(fusion_.residual_bounds);
    take_function();
    return fusion_;
  }

 private:
  void take(const NodeView& node) {
    taken_[node.id()] = true;
    fusion_.nodes.push_back(node.id());
    fusion_.output = node.output_id();
  }

  /// The only reader of the output so far, if it keeps the shape.
  std::optional<NodeView> next() const {
    const std::optional<NodeId> id = uses_.sole_consumer(fusion_.output);
    if (!id || taken_[*id] || uses_.consumers(fusion_.output).size() != 1) return std::nullopt;
    const NodeView node(graph_, *id);
    return node.output().shape == graph_.tensors[fusion_.output].shape ? std::optional(node) : std::nullopt;
  }

  /// The PAD with zeros that makes the tensor for one operand alone.
  std::optional<NodeView> private_pad(TensorId tensor) const {
    const NodeId id = uses_.producer(tensor);
    if (id == kNoNode || uses_.is_graph_output(tensor) || uses_.consumers(tensor).size() != 1) return std::nullopt;
    const NodeView node(graph_, id);
    return node.op() == Op::PAD && !node.has_input(2) ? std::optional(node) : std::nullopt;
  }

  void take_padding(const NodeView& layer) {
    const std::optional<NodeView> pad = private_pad(layer.input_id(0));
    if (!pad || !convolution_after_pad(*pad, uses_)) return;
    fusion_.padding = pad->id();
    take(*pad);
  }

  void take_relus(Bounds<float>& bounds) {
    for (auto node = next(); node && is_relu(node->op()); node = next()) {
      bounds = {bounds_of(*node).clamp(bounds.low), bounds_of(*node).clamp(bounds.high)};
      take(*node);
    }
  }

  bool take_residual() {
    const std::optional<NodeView> add = next();
    if (!add || add->op() != Op::ADD) return false;
    const int other = add->input_id(0) == fusion_.output ? 1 : 0;
    const Shape& shape = add->output().shape;
    if (add->input(other).shape != shape) return false;
    fusion_.residual = {add->id(), other};
    fusion_.residual_bounds = bounds_of(*add);
    if (const std::optional<NodeView> pad = private_pad(add->input_id(other))) {
      const std::vector<std::int64_t> cells = pad->constant_ints(1);
      if (std::all_of(cells.begin(), cells.end() - 1, [](std::int64_t count) { return count == 0; })) {
        fusion_.residual = {pad->id(), 0};
        take(*pad);
      }
    }
    take(*add);
    return true;
  }

  /// Empty unless the node is a leaky ReLU of the output so far, with constant slopes along its channels.
  static std::vector<float> slopes_of(const NodeView& node) {
    const int channels = node.output().shape.back();
    if (node.op() == Op::LEAKY_RELU) return std::vector(channels, node.option(opt::alpha));
    if (node.op() != Op::PRELU || !node.input(1).is_constant()) return {};
    const std::span<const float> slopes = node.input(1).data.as<float>();
    if (slopes.size() == 1) return std::vector(channels, slopes[0]);
    if (std::ssize(slopes) != channels || node.input(1).shape.back() != channels) return {};
    return {slopes.begin(), slopes.end()};
  }

  void take_function() {
    const std::optional<NodeView> node = next();
    if (!node) return take_swish();
    fusion_.slopes = slopes_of(*node);
    fusion_.function = !fusion_.slopes.empty()        ? Function::kLeak
                       : node->op() == Op::HARD_SWISH ? Function::kHardSwish
                       : node->op() == Op::LOGISTIC   ? Function::kLogistic
                                                      : Function::kNone;
    if (fusion_.function != Function::kNone) take(*node);
  }

  /// x * logistic(x)
  void take_swish() {
    const std::vector<NodeId>& readers = uses_.consumers(fusion_.output);
    if (readers.size() != 2 || uses_.is_graph_output(fusion_.output)) return;
    const NodeView gate(graph_, readers[0]);
    const NodeView product(graph_, readers[1]);
    if (gate.op() != Op::LOGISTIC || product.op() != Op::MUL || uses_.sole_consumer(gate.output_id()) != product.id() ||
        product.option(opt::activation) != Activation::kNone)
      return;
    fusion_.function = Function::kSwish;
    take(gate);
    take(product);
  }

  const Graph& graph_;
  Uses uses_;
  std::vector<bool> taken_;
  Fusion fusion_;
};

}  // namespace

bool is_layer(const NodeView& node) {
  constexpr std::array kLayers = {Op::CONV_2D, Op::DEPTHWISE_CONV_2D, Op::TRANSPOSE_CONV, Op::FULLY_CONNECTED,
                                  Op::BATCH_MATMUL};
  return std::ranges::count(kLayers, node.op()) > 0;
}

Bounds<float> bounds_of(const NodeView& node) {
  if (node.op() == Op::RELU_0_TO_1) return {0, 1};
  return float_bounds(is_relu(node.op()) ? activation_of(node.op()) : node.option(opt::activation));
}

std::vector<Fusion> find_fusions(const Graph& graph, std::span<const NodeId> nodes) {
  Fuser fuser(graph, nodes);
  std::vector<Fusion> fusions;
  for (const NodeId id : nodes) {
    if (is_layer({graph, id})) fusions.push_back(fuser.fuse({graph, id}));
  }
  return fusions;
}

}  // namespace hone::opencl
