#include "ops/infer_shapes.h"

#include <algorithm>

#include "graph/topology.h"
#include "ops/registry.h"

namespace hone {
namespace {

/// Larger than any list of sizes, axes or paddings, and small enough that computing it costs nothing.
constexpr std::int64_t kMaxShapeArithmeticElements = 64;

void check_input_count(const NodeView& node, Arity arity) {
  const int count = node.input_count();
  require(count >= arity.least, "has {} inputs, and needs at least {}", count, arity.least);
  require(count <= arity.most, "has {} inputs, and takes at most {}", count, arity.most);
  const int needed = arity.most == Arity::kAny ? count : arity.least;
  for (int index = 0; index < needed; ++index) require(node.has_input(index), "input {} is missing", index);
}

Shapes apply_rule(const Operator& declared, const ShapeContext& context) {
  return context.blame([&] {
    check_input_count(context, declared.inputs);
    require(context.output_count() > 0 || declared.has_side_effects, "has no output");
    Shapes shapes = declared.shape(context);
    require(shapes.empty() || std::cmp_equal(shapes.size(), context.output_count()), "has {} outputs, and needs {}",
            context.output_count(), shapes.size());
    for (const Shape& shape : shapes) {
      require(rank_of(shape) <= kMaxRank, "its output has rank {}; the limit is {}", shape.size(), kMaxRank);
      element_count(shape);
    }
    return shapes;
  });
}

class Inference {
 public:
  explicit Inference(Graph& graph) : graph_(graph), order_(execution_order(graph)) {}

  std::vector<Bytes> infer_concrete_shapes() {
    start_from([](const Tensor& tensor) { return tensor.shape; });
    for (const NodeId id : order_) {
      const ShapeContext context({graph_, id}, shapes_, values_);
      const Operator* declared = find_operator(context.node());
      if (declared == nullptr) continue;
      const Shapes shapes = apply_rule(*declared, context);
      for (int index = 0; index < context.output_count(); ++index) {
        const TensorId output = context.output_id(index);
        Tensor& tensor = graph_.tensors[output];
        shapes_[output] = shapes.empty() ? Shape(tensor.shape.size(), kUnknownSize) : shapes[index];
        tensor.size_depends_on_data = shapes.empty() || !is_known(shapes_[output]);
        if (!tensor.size_depends_on_data) tensor.shape = shapes_[output];
        if (tensor.signature.size() != tensor.shape.size()) tensor.signature.clear();
      }
      if (is_shape_arithmetic(*declared, context)) compute(context);
    }
    return values_;
  }

  void infer_signatures() {
    start_from([](const Tensor& tensor) { return tensor.signature.empty() ? tensor.shape : tensor.signature; });
    for (const NodeId id : order_) {
      const ShapeContext context({graph_, id}, shapes_, values_);
      const Operator* declared = find_operator(context.node());
      if (declared == nullptr) continue;
      const Shapes shapes = apply_rule(*declared, context);
      for (std::size_t index = 0; index < shapes.size(); ++index) {
        const TensorId output = context.node().outputs[index];
        Tensor& tensor = graph_.tensors[output];
        if (shapes[index].size() != tensor.shape.size()) continue;
        // A stated signature can know more than the rule, which sees no shape arithmetic here.
        Shape signature = tensor.shape;
        for (std::size_t axis = 0; axis < signature.size(); ++axis) {
          const bool may_be_open = tensor.signature.empty() || tensor.signature[axis] == kUnknownSize;
          if (shapes[index][axis] == kUnknownSize && may_be_open) signature[axis] = kUnknownSize;
        }
        tensor.signature = is_known(signature) ? Shape() : signature;
        shapes_[output] = signature;
      }
    }
  }

 private:
  template <class ShapeOf>
  void start_from(const ShapeOf& shape_of) {
    shapes_.clear();
    values_.clear();
    for (const Tensor& tensor : graph_.tensors) {
      shapes_.push_back(shape_of(tensor));
      values_.push_back(tensor.is_variable ? Bytes() : tensor.data);
    }
  }

  bool is_shape_arithmetic(const Operator& declared, const NodeView& node) const {
    const auto is_small = [&](TensorId id) {
      const Tensor& tensor = graph_.tensors[id];
      return !tensor.size_depends_on_data && tensor.elements() <= kMaxShapeArithmeticElements;
    };
    const auto is_available = [&](TensorId id) {
      if (id == kNoTensor) return true;
      return declared.reads_only_shapes ? !graph_.tensors[id].size_depends_on_data : values_[id].present();
    };
    const Node& wiring = node.node();
    return !wiring.has_side_effects && std::all_of(wiring.inputs.begin(), wiring.inputs.end(), is_available) &&
           std::all_of(wiring.outputs.begin(), wiring.outputs.end(), is_small) && find_variant(node) != nullptr;
  }

  void compute(const NodeView& node) {
    // Kernels read axes and paddings from constants, so the node is run in a graph of its own where they are.
    Graph alone;
    Node copy = node.node();
    std::vector<const void*> inputs;
    for (TensorId& id : copy.inputs) {
      inputs.push_back(id == kNoTensor ? nullptr : values_[id].data());
      if (id == kNoTensor) continue;
      Tensor tensor = graph_.tensors[id];
      tensor.data = values_[id];
      id = alone.add(std::move(tensor));
    }
    for (TensorId& id : copy.outputs) id = alone.add(graph_.tensors[id]);
    const std::vector<Bytes> results = evaluate({alone, alone.add(std::move(copy))}, inputs);
    for (int index = 0; index < node.output_count(); ++index) values_[node.output_id(index)] = results[index];
  }

  Graph& graph_;
  std::vector<NodeId> order_;
  std::vector<Shape> shapes_;
  std::vector<Bytes> values_;
};

}  // namespace

std::vector<Bytes> infer_shapes(Graph& graph) {
  Inference inference(graph);
  std::vector<Bytes> values = inference.infer_concrete_shapes();
  const bool resizable = std::any_of(graph.inputs.begin(), graph.inputs.end(),
                                     [&](TensorId id) { return !is_known(graph.tensors[id].signature); });
  if (resizable) inference.infer_signatures();
  return values;
}

void infer_shapes(Module& module) {
  for (std::size_t index = 0; index < module.graphs.size(); ++index) {
    in_graph(index, [&] { infer_shapes(module.graphs[index]); });
  }
}

}  // namespace hone
