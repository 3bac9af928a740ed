#include "ops/schema/control_flow.h"

#include <algorithm>

#include "ops/schema/registry.h"

namespace hone {
namespace {

using Types = std::vector<DataType>;

Types types_of(const Graph& graph, std::span<const TensorId> ids) {
  Types types;
  for (const TensorId id : ids) {
    require(id != kNoTensor, "an input is missing");
    types.push_back(graph.tensors[id].type);
  }
  return types;
}

void check_call(const Module& module, const NodeView& node) {
  Types arguments = types_of(node.graph(), node.node().inputs);
  const Types results = types_of(node.graph(), node.node().outputs);
  if (node.op() == Op::IF) {
    require(!arguments.empty() && arguments[0] == DataType::kBool, "its first input must be a BOOL condition");
    arguments.erase(arguments.begin());
  }
  require(node.op() != Op::WHILE || arguments == results, "its outputs must have the types of its inputs");
  bool is_condition = node.op() == Op::WHILE;
  for (const int index : called_graphs(node.node())) {
    require(index >= 0 && std::cmp_less(index, module.graphs.size()),
            "subgraph index {} is out of range: the model has {}", index, module.graphs.size());
    const Graph& callee = module.graphs[index];
    require(types_of(callee, callee.inputs) == arguments, "subgraph {} takes other inputs than it is given", index);
    require(types_of(callee, callee.outputs) == (std::exchange(is_condition, false) ? Types{DataType::kBool} : results),
            "subgraph {} gives other outputs than are needed", index);
  }
}

}  // namespace

std::vector<int> called_graphs(const Node& node) {
  const Options& options = node.options;
  if (node.op == Op::IF) return {options.get(opt::then_graph), options.get(opt::else_graph)};
  if (node.op == Op::WHILE) return {options.get(opt::condition_graph), options.get(opt::body_graph)};
  if (node.op == Op::CALL_ONCE) return {options.get(opt::init_graph)};
  if (node.op == Op::STABLEHLO_COMPOSITE) return {options.get(opt::decomposition_graph)};
  return {};
}

void check_calls(const Module& module) {
  std::vector<std::pair<std::size_t, int>> calls;
  for (std::size_t index = 0; index < module.graphs.size(); ++index) {
    const Graph& graph = module.graphs[index];
    for (NodeId id = 0; id < graph.node_count(); ++id) {
      const NodeView node(graph, id);
      const std::vector<int> callees = called_graphs(node.node());
      if (!callees.empty()) in_graph(index, [&] { node.blame([&] { check_call(module, node); }); });
      for (const int callee : callees) calls.emplace_back(index, callee);
    }
  }

  std::vector<int> depths(module.graphs.size());
  for (bool deepened = true; std::exchange(deepened, false);) {
    for (const auto& [caller, callee] : calls) {
      if (depths[callee] > depths[caller]) continue;
      depths[callee] = depths[caller] + 1;
      require(depths[callee] <= kMaxCallDepth, "subgraph {} is in a cycle of calls, or more than {} calls deep", callee,
              kMaxCallDepth);
      deepened = true;
    }
  }
}

void fix_input_shapes(Graph& graph, const Shapes& shapes) {
  for (std::size_t position = 0; position < graph.inputs.size(); ++position) {
    Tensor& input = graph.tensors[graph.inputs[position]];
    input.shape = shapes[position];
    input.signature.clear();
    input.size_depends_on_data = false;
  }
}

std::optional<Shapes> CallShapes::operator()(const ShapeContext& context) {
  if (find_operator(context.node()) == nullptr) return custom_ ? custom_(context) : std::nullopt;
  if (context.op() == Op::READ_VARIABLE) {
    // A file states a variable's shape only if it never changes.
    const Tensor& value = context.output();
    return value.shape.empty() || !value.signature.empty() ? Shapes() : Shapes{value.shape};
  }
  const std::vector<int> callees = called_graphs(context.node());
  return call_shapes(context,
                     [&](int position, const Shapes& arguments) { return results(callees[position], arguments); });
}

std::optional<Shapes> call_shapes(const ShapeContext& context, const CallResults& results) {
  const auto count = static_cast<int>(called_graphs(context.node()).size());
  if (count == 0 || context.output_count() == 0) return std::nullopt;
  Shapes arguments;
  for (int input = context.op() == Op::IF ? 1 : 0; input < context.input_count(); ++input) {
    if (context.input(input).size_depends_on_data) return Shapes();
    arguments.push_back(context.shape(input));
  }
  const std::optional<Shapes> shapes = results(count - 1, arguments);
  if (context.op() == Op::WHILE && shapes != arguments) return Shapes();
  if (context.op() == Op::IF && shapes != results(0, arguments)) return Shapes();
  return shapes.value_or(Shapes());
}

const std::optional<Shapes>& CallShapes::results(int graph, const Shapes& arguments) {
  const auto [entry, is_new] = known_.try_emplace({graph, arguments});
  if (!is_new || known_.size() > kMaxInferredCalls) return entry->second;
  Graph callee = module_.graphs[graph];
  fix_input_shapes(callee, arguments);
  try {
    infer_shapes(callee, std::ref(*this));
  } catch (const Error&) {
    // A branch may well not fit the shapes for which it is never taken. If it is taken, the run says why.
    return entry->second;
  }
  return entry->second = known_output_shapes(callee, callee.outputs.size());
}

std::optional<Shapes> known_output_shapes(const Graph& graph, std::size_t count) {
  Shapes shapes;
  for (const TensorId output : std::span(graph.outputs).first(count)) {
    if (graph.tensors[output].size_depends_on_data) return std::nullopt;
    shapes.push_back(graph.tensors[output].shape);
  }
  return shapes;
}

}  // namespace hone
