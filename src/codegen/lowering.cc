#include "codegen/lowering.h"

#include <algorithm>
#include <numeric>

#include "backends/reference/reference_backend.h"
#include "base/text.h"
#include "ops/layout/window.h"
#include "ops/schema/control_flow.h"
#include "ops/schema/registry.h"
#include "passes/engine/fold_constants.h"
#include "passes/lowering.h"
#include "passes/one_compat/lower_custom_operators.h"
#include "passes/targets/fit.h"
#include "runtime/program.h"

namespace hone::codegen {
namespace {

/// Placing takes time for each pair of layers.
constexpr std::size_t kMostNodes = 20'000;

const Rule* find_rule(Op op) {
  static const std::vector<Rule> rules = [] {
    std::vector<Rule> all;
    for (const auto family : {linear_rules, elementwise_rules, movement_rules, recurrent_rules, statistics_rules})
      std::ranges::move(family(), std::back_inserter(all));
    return all;
  }();
  const auto found =
      std::ranges::find_if(rules, [&](const Rule& rule) { return std::ranges::count(rule.operators, op) > 0; });
  return found == rules.end() ? nullptr : &*found;
}

Graph folded_graph(const Module& module) {
  Graph graph = module.main();
  Shapes shapes;
  for (const TensorId id : graph.inputs) shapes.push_back(graph.tensors[id].shape);
  fix_input_shapes(graph, shapes);
  for (Tensor& tensor : graph.tensors) {
    if (tensor.is_variable) tensor.data = {};
  }
  CallShapes calls(module);
  fold_constants(graph, FoldFor::kRun, {.everywhere = true}, std::ref(calls));
  return graph;
}

class Lowerer {
 public:
  Lowerer(const Module& module, bool keeps_inputs)
      : result_{.graph = folded_graph(module), .keeps_inputs = keeps_inputs},
        order_(execution_order(graph())),
        uses_(graph(), order_),
        session_(Session::of(module, reference_backend())) {
    require(order_.size() <= kMostNodes, "it has {} nodes; the limit is {}", order_.size(), kMostNodes);
    for (TensorId id = 0; id < graph().tensor_count(); ++id) {
      const Tensor& tensor = graph().tensors[id];
      result_.owners.push_back(id);
      readers_.push_back(static_cast<int>(std::set(uses_.consumers(id).begin(), uses_.consumers(id).end()).size()));
      is_protected_.push_back(tensor.is_constant() || tensor.is_variable || uses_.is_graph_output(id));
      if (!tensor.is_variable || uses_.consumers(id).empty()) continue;
      result_.states.push_back({id, Bytes(std::vector(tensor.byte_size(), tensor.reset_byte()))});
    }
    for (const TensorId id : graph().inputs) is_protected_[id] = is_protected_[id] || keeps_inputs;
  }

  Lowered finish() && {
    std::vector<std::string> failures;
    for (const NodeId id : order_) {
      const std::size_t first = result_.layers.size();
      try {
        lower({graph(), id});
      } catch (const Error& error) {
        failures.push_back(fmt::format("{}: {}", describe_node(graph(), id), without_node(error.what(), graph(), id)));
      }
      const NodeView node(graph(), id);
      for (Layer& layer : std::span(result_.layers).subspan(first))
        layer.comment = fmt::format("Node {}, {} {}", id, op_name(node.op()),
                                    comment_text(node.output_count() > 0 ? node.output().name : ""));
    }
    if (!failures.empty()) fail("C cannot be generated for these nodes:\n  {}", join(failures, "\n  "));
    separate_outputs();
    return std::move(result_);
  }

 private:
  Graph& graph() { return result_.graph; }

  TensorId add_tensor(DataType type, const Shape& shape) {
    result_.owners.push_back(graph().tensor_count());
    return graph().add(Tensor{.type = type, .shape = shape});
  }

  void copy(TensorId from, TensorId to) { result_.layers.push_back(copy_layer(graph(), from, to, result_.constants)); }

  /// The node at hand has read `from` for the last time.
  void share(TensorId from, TensorId to) {
    const TensorId owner = result_.owners[to] = result_.owners[from];
    readers_[owner] += readers_[to];
    is_protected_[owner] = is_protected_[owner] || is_protected_[to];
  }

  void lower(const NodeView& node) {
    const Operator* declared = find_operator(node.node());
    require(declared != nullptr, "Hone does not know the operator");
    if (declared->has(kHosted)) return lower_hosted(node);
    if (find_variant(node) == nullptr) fail("{}", why_unsupported(node));
    for (const auto* list : {&node.node().inputs, &node.node().outputs}) {
      for (const TensorId id : *list) {
        if (id == kNoTensor) continue;
        const Tensor& tensor = graph().tensors[id];
        require(!tensor.size_depends_on_data, "a size depends on the data");
        require(tensor.elements() > 0 || (tensor.is_constant() && declared->has(kReshape)), "{} is empty",
                describe_tensor(graph(), id));
      }
    }
    require(node.node().annotations.find<PreparedWhenRun>() == nullptr, "its shapes or axes must be constants");
    // What the host refuses has no answer to match.
    prepare_reference(node);

    if (declared->has(kReshape)) {
      if (node.input(0).is_variable) return copy(node.input_id(0), node.output_id());
      --readers_[result_.owners[node.input_id(0)]];
      return share(node.input_id(0), node.output_id());
    }
    if (convolution_after_pad(node, uses_)) return;
    Lowering lowering{node, uses_, result_.constants};
    const Rule* rule = find_rule(node.op());
    // A table of floats would take more flash than the formula.
    if (node.op() == Op::DEQUANTIZE || !lower_to_table(lowering, rule == nullptr)) {
      require(rule != nullptr, "there is no kernel for the operator");
      rule->lower(lowering);
    }
    std::ranges::move(lowering.layers, std::back_inserter(result_.layers));
    overwrite_an_input(node, lowering.overwritable);
  }

  void overwrite_an_input(const NodeView& node, const std::vector<TensorId>& candidates) {
    for (const TensorId input : candidates) {
      const TensorId owner = result_.owners[input];
      const bool is_input = std::ranges::count(graph().inputs, owner) > 0;
      if (readers_[owner] != 1 || is_protected_[owner] || (is_input && uses_.is_graph_output(node.output_id())) ||
          graph().tensors[input].byte_size() != node.output().byte_size())
        continue;
      readers_[owner] = 0;
      return share(input, node.output_id());
    }
  }

  /// CALL_ONCE runs here, on the host. What it leaves in the variables is what a reset gives them.
  void lower_hosted(const NodeView& node) {
    if (node.op() == Op::VAR_HANDLE) return;
    if (node.op() == Op::CALL_ONCE) {
      require(variables_.empty(), "it must come before any variable is used");
      if (session_.memory->initialized.insert(node.option(opt::init_graph)).second)
        Program(session_, {.graph = node.option(opt::init_graph)}).run();
      return;
    }
    require(node.op() == Op::READ_VARIABLE || node.op() == Op::ASSIGN_VARIABLE, "there is no kernel for the operator");
    const bool assigns = node.op() == Op::ASSIGN_VARIABLE;
    const TensorId value = assigns ? node.input_id(1) : node.output_id();
    const Tensor form = graph().tensors[value];
    require(!form.size_depends_on_data && form.elements() > 0, "the variable must have a fixed size above 0");
    const NodeId handle = uses_.producer(node.input_id(0));
    require(handle != kNoNode && graph().nodes[handle].op == Op::VAR_HANDLE, "its handle must come from a VAR_HANDLE");
    const std::pair name(graph().nodes[handle].options.get(opt::container),
                         graph().nodes[handle].options.get(opt::shared_name));
    if (!variables_.contains(name)) {
      const Value& initial = session_.memory->variables.try_emplace(name, Memory::unassigned()).first->second;
      require(assigns || initial.type() != DataType::kResource, "the variable is read before it is assigned");
      variables_[name] = assigns ? add_tensor(form.type, form.shape) : add_tensor(initial.type(), initial.shape());
      result_.states.push_back({variables_[name], assigns ? Bytes(std::vector<std::byte>(form.byte_size()))
                                                          : Bytes::copy_of(initial.bytes())});
    }
    const TensorId variable = variables_[name];
    require(graph().tensors[variable].type == form.type && graph().tensors[variable].shape == form.shape,
            "the variable changes its type or shape");
    assigns ? copy(value, variable) : copy(variable, value);
  }

  /// No output shares memory with another, with an input or with state, so that the caller can copy any to any input.
  void separate_outputs() {
    std::set<TensorId> taken(graph().inputs.begin(), graph().inputs.end());
    for (const State& state : result_.states) taken.insert(state.tensor);
    for (TensorId& output : graph().outputs) {
      if (!graph().tensors[output].is_constant() && taken.insert(result_.owners[output]).second) continue;
      Tensor twin = graph().tensors[output];
      twin.data = {};
      const TensorId source = std::exchange(output, add_tensor(twin.type, twin.shape));
      graph().tensors[output] = std::move(twin);
      if (graph().tensors[output].elements() == 0) continue;
      copy(source, output);
      result_.layers.back().comment = "Output " + comment_text(graph().tensors[output].name);
    }
  }

  Lowered result_;
  std::vector<NodeId> order_;
  Uses uses_;
  Session session_;
  /// Both by owner: the nodes that read its present value, and whether that must last.
  std::vector<int> readers_;
  std::vector<bool> is_protected_;
  std::map<std::pair<std::string, std::string>, TensorId> variables_;
};

}  // namespace

Lowered lower(const Module& module, bool keeps_inputs) {
  Module plain = with_operators_of(Format::kTflite,
                                   lower_custom_operators(module, [](const Node&) { return false; }).value_or(module));
  plain.main() = folded_graph(plain);
  // Float weights would take four times the flash, so that is not done unasked.
  respell(plain.main(), find_target("c"), Respelling::kKeepingWeights);
  return Lowerer(plain, keeps_inputs).finish();
}

}  // namespace hone::codegen
