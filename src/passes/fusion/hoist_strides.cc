#include "passes/fusion/hoist_strides.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "graph/topology.h"
#include "ops/layout/window.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"

namespace hone {
namespace {

struct Strides {
  int y = 1;
  int x = 1;

  bool operator==(const Strides&) const = default;
};

/// With float activations, integer weights would make each pixel's result depend on the range of all.
bool is_plain_convolution(const NodeView& node) {
  return (node.op() == Op::CONV_2D || node.op() == Op::DEPTHWISE_CONV_2D) && node.input(1).is_constant() &&
         node.input(1).type == node.input(0).type &&
         (node.input(0).type == DataType::kFloat32 || is_8_bit(node.input(0).type));
}

bool is_pointwise(const NodeView& node) {
  return is_plain_convolution(node) && node.input(1).shape[1] == 1 && node.input(1).shape[2] == 1;
}

bool varies_by_pixel(const Tensor& tensor) {
  const int rank = rank_of(tensor.shape);
  return (rank > 1 && tensor.shape[rank - 2] != 1) || (rank > 2 && tensor.shape[rank - 3] != 1);
}

bool maps_each_pixel(const NodeView& node) {
  if (!has_trait(node, kElementwise)) return false;
  return std::ranges::all_of(node.node().inputs, [&](TensorId id) {
    const Tensor& input = node.graph().tensors[id];
    if (input.is_constant()) return !varies_by_pixel(input);
    return rank_of(input.shape) == 4 && input.type == node.output().type;
  });
}

class Hoister {
 public:
  explicit Hoister(Graph& graph)
      : graph_(graph),
        order_(execution_order(graph)),
        uses_(graph, order_),
        steps_(graph.nodes.size()),
        is_thinned_(graph.tensors.size()) {}

  /// From the last node to the first, so that each one knows what its readers step over.
  void run() {
    for (const NodeId id : backwards(order_)) {
      const NodeView node(graph_, id);
      if (is_pointwise(node)) steps_[id] = strides_of(node);
      const Strides wanted = common_strides(node);
      const bool can_step =
          is_plain_convolution(node) ? strides_of(node) == Strides() : wanted != Strides() && maps_each_pixel(node);
      if (wanted == Strides() || !can_step) continue;
      if (is_plain_convolution(node) && !is_pointwise(node)) {
        spell_out_padding(node);
      } else {
        steps_[id] = wanted;
      }
      if (is_plain_convolution(node)) set_strides(id, wanted);
      Shape& shape = graph_.tensors[node.output_id()].shape;
      shape = thinned(shape, wanted);
      is_thinned_[node.output_id()] = true;
      for (const NodeId reader : uses_.consumers(node.output_id())) {
        if (is_pointwise({graph_, reader})) set_strides(reader, {});
      }
    }
    for (const NodeId id : order_) {
      if (steps_[id] != Strides() && !is_pointwise({graph_, id})) thin_whole_inputs(id);
    }
  }

 private:
  static Strides strides_of(const NodeView& node) { return {node.option(opt::stride_h), node.option(opt::stride_w)}; }

  static Shape thinned(Shape shape, Strides strides) {
    shape[1] = divide_up(shape[1], strides.y);
    shape[2] = divide_up(shape[2], strides.x);
    return shape;
  }

  void set_strides(NodeId id, Strides strides) {
    graph_.nodes[id].options.set(opt::stride_h, strides.y).set(opt::stride_w, strides.x);
  }

  /// What all readers of the node's image step by, if they agree.
  Strides common_strides(const NodeView& node) const {
    if (node.output_count() != 1 || rank_of(node.output().shape) != 4 || uses_.is_graph_output(node.output_id()))
      return {};
    const Shape& shape = node.output().shape;
    const std::vector<NodeId>& readers = uses_.consumers(node.output_id());
    if (readers.empty() || shape[1] < 2 || shape[2] < 2) return {};
    const Strides first = steps_[readers.front()];
    const bool agree = std::ranges::all_of(readers, [&](NodeId id) {
      const NodeView reader(graph_, id);
      return steps_[id] == first && !(is_pointwise(reader) && reader.input_id(0) != node.output_id());
    });
    return agree ? first : Strides();
  }

  /// SAME would pad differently under the new stride.
  void spell_out_padding(const NodeView& node) {
    if (node.option(opt::padding) == Padding::kValid) return;
    const auto [y, x] = Window::of(node);
    Tensor padded = like(node.input_id(0));
    padded.shape[1] += y.padding + y.padding_after();
    padded.shape[2] += x.padding + x.padding_after();
    const TensorId cells = graph_.add(make_constant<std::int32_t>(
        "", {4, 2}, {0, 0, y.padding, y.padding_after(), x.padding, x.padding_after(), 0, 0}));
    insert_before(node.id(), 0, Op::PAD, {cells}, std::move(padded));
    graph_.nodes[node.id()].options.set(opt::padding, Padding::kValid);
    graph_.nodes[node.id()].annotations.set(PaddedAsSame{});
  }

  void thin_whole_inputs(NodeId id) {
    const Strides strides = steps_[id];
    for (std::size_t index = 0; index < graph_.nodes[id].inputs.size(); ++index) {
      const TensorId input = graph_.nodes[id].inputs[index];
      const Shape whole = graph_.tensors[input].shape;
      if (graph_.tensors[input].is_constant() || is_thinned_[input]) continue;
      Tensor thin = like(input);
      thin.shape = thinned(whole, strides);
      const auto list = [&](std::vector<std::int32_t> values) {
        return graph_.add(make_constant("", {4}, std::move(values)));
      };
      insert_before(id, index, Op::STRIDED_SLICE,
                    {list({0, 0, 0, 0}), list(Shape(4, kMaxElements)), list({1, strides.y, strides.x, 1})},
                    std::move(thin));
    }
  }

  Tensor like(TensorId id) const {
    const Tensor& tensor = graph_.tensors[id];
    return {.name = tensor.name, .type = tensor.type, .shape = tensor.shape, .quantization = tensor.quantization};
  }

  void insert_before(NodeId reader, std::size_t index, Op op, std::vector<TensorId> inputs, Tensor output) {
    const TensorId result = graph_.add(std::move(output));
    inputs.insert(inputs.begin(), std::exchange(graph_.nodes[reader].inputs[index], result));
    graph_.add(Node{
        .op = op, .inputs = std::move(inputs), .outputs = {result}, .annotations = graph_.nodes[reader].annotations});
  }

  Graph& graph_;
  std::vector<NodeId> order_;
  /// Of the graph as it came.
  Uses uses_;
  /// By node, what it steps by over its inputs while it reads single pixels of them.
  std::vector<Strides> steps_;
  std::vector<bool> is_thinned_;
};

}  // namespace

void hoist_strides(Graph& graph) { Hoister(graph).run(); }

}  // namespace hone
