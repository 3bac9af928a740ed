#include "ops/schema/infer_shapes.h"

#include <algorithm>

#include "base/text.h"
#include "graph/extract.h"
#include "graph/open_shape.h"
#include "graph/topology.h"
#include "ops/schema/control_flow.h"
#include "ops/schema/registry.h"

namespace hone {
namespace {

void check_operand_counts(const NodeView& node, const Operator& declared) {
  const Arity arity = declared.inputs;
  const int count = node.input_count();
  require(count >= arity.least, "has {} inputs, and needs at least {}", count, arity.least);
  require(count <= arity.most, "has {} inputs, and takes at most {}", count, arity.most);
  const int needed = arity.most == Arity::kAny ? count : arity.least;
  for (int index = 0; index < needed; ++index) require(node.has_input(index), "input {} is missing", index);
  const bool may_have_none = declared.has(kHosted) && node.op() != Op::VAR_HANDLE && node.op() != Op::READ_VARIABLE;
  require(node.output_count() > 0 || may_have_none, "has no output");
}

/// A file's scales fit the shape that it states, which need not be the one that a rule or a resize gives.
void check_scales(const Tensor& tensor, const Shape& shape) {
  const std::size_t count = tensor.quantization.scales.size();
  const int axis = tensor.quantization.axis;
  if (count > 1 && (axis >= rank_of(shape) || (shape[axis] != kUnknownSize && std::cmp_not_equal(shape[axis], count))))
    fail("{} has {} scales along axis {}, but its shape is {}", quote(tensor.name), count, axis, to_string(shape));
}

void check_results(const NodeView& node, const Shapes& shapes) {
  require(shapes.empty() || std::cmp_equal(shapes.size(), node.output_count()), "has {} outputs, and needs {}",
          node.output_count(), shapes.size());
  for (const Shape& shape : shapes) {
    require(rank_of(shape) <= kMaxRank, "its output has rank {}; the limit is {}", shape.size(), kMaxRank);
    for (const std::int32_t size : shape) require(size >= kUnknownSize, "its output has the size {}", size);
    element_count(shape);
  }
}

/// Of a whole graph at once, which stays as it is but for its shapes.
class GraphInference : public ShapeInference {
 public:
  GraphInference(Graph& graph, const HostedRule& hosted)
      : ShapeInference(graph, graph, hosted), order_(execution_order(graph)) {}

  /// With `open_inputs`, the axes that a signature leaves open count as unknown.
  void infer_sizes(bool open_inputs) {
    if (open_inputs) start(true);
    for (const TensorId id : graph_.inputs) check_scales(graph_.tensors[id], shapes_[id]);
    for (const NodeId id : order_) {
      auto [asked, lacks_a_value] = infer(id);
      const NodeView node(graph_, id);
      for (int input = 0; input < std::min(node.input_count(), 32); ++input) {
        if (!node.has_input(input) || node.input(input).is_constant()) asked &= ~(1U << input);
      }
      Annotations& annotations = graph_.nodes[id].annotations;
      annotations.erase<PreparedWhenRun>();
      if (lacks_a_value) annotations.set(PreparedWhenRun{});
      if (asked != 0) annotations.set(SizeInputs{asked});
      if (is_shape_arithmetic(node)) compute(node);
    }
  }

  void infer_signatures() {
    start(true);
    for (const NodeId id : order_) {
      const ShapeContext context({graph_, id}, shapes_, values_);
      const Operator* declared = find_operator(context.node());
      if (!called_graphs(context.node()).empty()) open_results(context.node());
      if (declared == nullptr || declared->has(kHosted) || lacks_a_rank(context.node())) continue;
      const Shapes shapes = apply_rule(declared, context, false).value_or(Shapes());
      for (std::size_t index = 0; index < shapes.size(); ++index) {
        const TensorId output = context.node().outputs[index];
        Tensor& tensor = graph_.tensors[output];
        if (shapes[index].size() != tensor.shape.size()) continue;
        // A stated signature can know more than the rule, which sees no shape arithmetic here.
        Shape signature = tensor.shape;
        for (std::size_t axis = 0; axis < signature.size(); ++axis) {
          const bool may_be_open = tensor.signature.empty() || tensor.signature[axis] == kUnknownSize;
          // Where a size depends on data, the tensor's own is only a stand-in, whatever the rule knows.
          if ((shapes[index][axis] == kUnknownSize || tensor.size_depends_on_data) && may_be_open)
            signature[axis] = kUnknownSize;
        }
        tensor.signature = is_known(signature) ? Shape() : signature;
        shapes_[output] = signature;
      }
    }
  }

 private:
  /// What a call makes of an open axis is not known, unless the file says.
  void open_results(const Node& call) {
    if (std::all_of(call.inputs.begin(), call.inputs.end(), [&](TensorId id) { return is_known(shapes_[id]); })) return;
    for (const TensorId id : call.outputs) {
      Tensor& result = graph_.tensors[id];
      if (result.signature.empty()) result.signature.assign(result.shape.size(), kUnknownSize);
      shapes_[id] = open_shape(result);
    }
  }

  bool is_shape_arithmetic(const NodeView& node) const {
    const Operator* declared = find_operator(node.node());
    if (declared == nullptr || declared->has(kHosted)) return false;
    const auto is_small = [&](TensorId id) {
      const Tensor& tensor = graph_.tensors[id];
      return !tensor.size_depends_on_data && tensor.elements() <= kMaxShapeArithmeticElements;
    };
    const auto is_available = [&](TensorId id) {
      if (id == kNoTensor) return true;
      return declared->has(kReadsOnlyShapes) ? is_known(shapes_[id]) && !graph_.tensors[id].size_depends_on_data
                                             : values_[id].present();
    };
    const Node& wiring = node.node();
    return !wiring.has_side_effects && std::all_of(wiring.inputs.begin(), wiring.inputs.end(), is_available) &&
           std::all_of(wiring.outputs.begin(), wiring.outputs.end(), is_small) && find_variant(node) != nullptr;
  }

  /// Kernels read axes and paddings from constants, so the node is run in a graph of its own where they are.
  void compute(const NodeView& node) {
    const NodeId id = node.id();
    Extract alone = extract(graph_, {&id, 1});
    for (const TensorId input : alone.graph.inputs) alone.graph.tensors[input].data = values_[alone.sources[input]];
    const std::vector<Bytes> results = evaluate({alone.graph, 0});
    for (int index = 0; index < node.output_count(); ++index) values_[node.output_id(index)] = results[index];
  }

  std::vector<NodeId> order_;
};

}  // namespace

ShapeInference::ShapeInference(Graph& graph, const Graph& stated, HostedRule hosted,
                               std::function<void(TensorId)> on_change)
    : graph_(graph), stated_(stated), hosted_(std::move(hosted)), on_change_(std::move(on_change)) {
  start(false);
}

void ShapeInference::start(bool open) {
  shapes_.resize(graph_.tensors.size());
  values_.resize(graph_.tensors.size());
  for (TensorId id = 0; id < graph_.tensor_count(); ++id) {
    const Tensor& tensor = graph_.tensors[id];
    shapes_[id] = open && !tensor.is_constant() ? open_shape(tensor) : tensor.shape;
    values_[id] = tensor.is_variable ? Bytes() : tensor.data;
  }
}

/// A scalar has no size that could depend on data, so that combination stands for an unknown rank.
bool ShapeInference::lacks_a_rank(const Node& node) const {
  return std::any_of(node.inputs.begin(), node.inputs.end(), [&](TensorId id) {
    return id != kNoTensor && graph_.tensors[id].size_depends_on_data && graph_.tensors[id].shape.empty();
  });
}

std::optional<Shapes> ShapeInference::apply_rule(const Operator* declared, const ShapeContext& context,
                                                 bool blind) const {
  return context.blame([&] {
    if (declared != nullptr) check_operand_counts(context, *declared);
    std::optional<Shapes> shapes;
    if (declared != nullptr && !declared->has(kHosted)) {
      shapes = blind ? Shapes() : declared->shape(context);
    } else if (hosted_) {
      shapes = hosted_(context);
    }
    if (shapes) check_results(context, *shapes);
    return shapes;
  });
}

ShapeInference::Outcome ShapeInference::infer(NodeId id) {
  const ShapeContext context({graph_, id}, shapes_, values_);
  const Operator* declared = find_operator(context.node());
  const bool blind = declared != nullptr && !declared->has(kHosted) && lacks_a_rank(context.node());
  const std::optional<Shapes> shapes = apply_rule(declared, context, blind);
  for (int index = 0; index < context.output_count(); ++index) {
    const TensorId output = context.output_id(index);
    if (shapes && !shapes->empty()) {
      context.blame([&] { set_shape(output, (*shapes)[index]); });
    } else if (shapes || stated_.tensors[output].size_depends_on_data) {
      forget_sizes(output);
    }
  }
  if (blind) return {declared->has(kElementwise | kReadsOnlyShapes) ? 0 : ~0U, true};
  return {context.asked_inputs(), context.lacked_a_value()};
}

void ShapeInference::set_shape(TensorId id, const Shape& shape) {
  Tensor& tensor = graph_.tensors[id];
  const bool is_open = !is_known(shape);
  if (shapes_[id] == shape && tensor.size_depends_on_data == is_open) return;
  check_scales(tensor, shape);
  tensor.shape = shapes_[id] = shape;
  tensor.size_depends_on_data = is_open;
  if (is_open) {
    tensor.signature = shape;
    std::ranges::replace(tensor.shape, kUnknownSize, 1);
    // An axis with a scale for each channel can turn out to have no other size.
    if (const std::size_t scales = tensor.quantization.scales.size(); scales > 1)
      tensor.shape[tensor.quantization.axis] = static_cast<std::int32_t>(scales);
  } else if (tensor.signature.size() != shape.size()) {
    tensor.signature.clear();
  }
  if (on_change_) on_change_(id);
}

void ShapeInference::forget_sizes(TensorId id) {
  Tensor& tensor = graph_.tensors[id];
  tensor.shape = stated_.tensors[id].shape;
  tensor.size_depends_on_data = true;
  shapes_[id] = Shape(tensor.shape.size(), kUnknownSize);
  if (tensor.signature.size() != tensor.shape.size()) tensor.signature = shapes_[id];
  if (on_change_) on_change_(id);
}

void infer_shapes(Graph& graph, const HostedRule& hosted) {
  GraphInference inference(graph, hosted);
  const bool resizable = std::any_of(graph.inputs.begin(), graph.inputs.end(),
                                     [&](TensorId id) { return !is_known(graph.tensors[id].signature); });
  try {
    inference.infer_sizes(false);
  } catch (const Error&) {
    // Converters put 1 on an open axis, which may be too small for a window; such a model runs once it is resized.
    if (!resizable) throw;
    inference.infer_sizes(true);
    for (Tensor& tensor : graph.tensors)
      tensor.size_depends_on_data = tensor.size_depends_on_data && tensor.shape.empty();
    return;
  }
  if (resizable) inference.infer_signatures();
}

void infer_shapes(Module& module) {
  check_calls(module);
  CallShapes calls(module);
  for (std::size_t index = 0; index < module.graphs.size(); ++index) {
    // A constant has no open axis, whatever its file says.
    for (Tensor& tensor : module.graphs[index].tensors) {
      if (tensor.is_constant()) tensor.signature.clear();
    }
    in_graph(index, [&] { infer_shapes(module.graphs[index], std::ref(calls)); });
  }
}

}  // namespace hone
