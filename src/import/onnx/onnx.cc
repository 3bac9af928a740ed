// Walks ONNX's graphs and functions, and keeps track of what each name stands for.

#include "import/onnx/onnx.h"

#include <algorithm>
#include <unordered_map>

#include "import/integer_operators.h"
#include "import/onnx/operator.h"
#include "import/onnx/sequence.h"
#include "import/onnx/simplify.h"
#include "import/refusals.h"
#include "ops/schema/control_flow.h"

namespace hone::onnx {
namespace {

constexpr std::int64_t kNewestOpset = 29;
/// Functions and unrolled loops can multiply a small file's nodes without end.
constexpr std::int64_t kMaxNodes = 1'000'000;

/// Thrown where a value is missing because a node was refused, and that has been noted.
struct AlreadyRefused : Error {
  AlreadyRefused() : Error("a node is not supported") {}
};

struct Scope {
  const GraphProto& graph;
  /// The graph that holds this one. A function sees no other.
  Scope* parent = nullptr;
  std::int64_t opset = 0;
  /// Of the call of the function that this lies in.
  std::map<std::string_view, const Attribute*> arguments;
  /// Nothing stands for the output of a node that was refused.
  std::unordered_map<std::string_view, std::optional<Term>> values;
  /// How often each initialiser was read.
  std::unordered_map<std::string_view, int> reads;

  Scope inner(const GraphProto& held) { return {held, this, opset, arguments}; }
};

std::string_view label_of(const NodeProto& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
}

// NOLINTBEGIN(misc-no-recursion): graphs hold graphs, to a depth that is checked.
class Importer {
 public:
  Importer(ModelProto model, TensorStore store) : model_(std::move(model)), store_(std::move(store)) {
    simplify(model_.graph);
    for (const Function& function : model_.functions)
      functions_[{function.domain, function.body.name, function.overload}] = &function;
  }

  Imported run(const ImportOptions& options) {
    require(model_.opset <= kNewestOpset, "opset {} is not supported; those up to {} are", model_.opset, kNewestOpset);
    unrolled_ = options.unrolled;
    narrows_doubles_ = options.narrows_doubles;
    result_.module.graphs.emplace_back();
    Scope scope{model_.graph, nullptr, model_.opset};
    has_chosen_shapes_ = !options.input_shapes.empty();
    add_inputs(scope, options);
    Terms outputs;
    try {
      outputs = translate(scope, 0);
    } catch (const AlreadyRefused&) {
      refuse_unknown_operators(model_.graph);
      for (const Function& function : model_.functions) refuse_unknown_operators(function.body);
      refusals_.fail_if_any();
      throw;
    }
    for (std::size_t position = 0; position < outputs.size(); ++position) add_output(position, outputs[position]);
    make_integer_operators(out_);
    for (Graph& called : std::span(result_.module.graphs).subspan(1)) {
      Emitter emitter(called);
      make_integer_operators(emitter);
    }
    main_.name = model_.graph.name;
    Signature& signature = result_.module.signatures.emplace_back(Signature{.key = "serving_default"});
    for (const TensorId id : main_.inputs) signature.inputs.push_back({main_.tensors[id].name, id});
    for (const TensorId id : main_.outputs) signature.outputs.push_back({main_.tensors[id].name, id});
    result_.module.main() = std::move(main_);
    result_.external_bytes = store_.external_bytes();
    return std::move(result_);
  }

 private:
  void add_inputs(Scope& scope, const ImportOptions& options) {
    for (const ValueInfo& input : model_.graph.inputs) {
      if (model_.graph.initializers.contains(input.name)) continue;
      out_.set_label(std::string(input.name));
      const Term term =
          in_context([&] { return "input " + quote(input.name); }, [&] { return add_input(input, options); });
      scope.values[input.name] = as_working_type(term);
    }
  }

  Term add_input(const ValueInfo& input, const ImportOptions& options) {
    require(input.is_tensor, "a sequence, map or optional cannot be an input");
    const DataType type = element_type(input.element_type);
    const auto constant = std::ranges::find(options.constants, input.name, &Tensor::name);
    if (constant != options.constants.end()) {
      require(constant->type == type, "it takes {}, not {}", type_name(type), type_name(constant->type));
      return out_.constant(*constant);
    }
    const std::string name(input.name);
    return out_.input(name, type, chosen_shape(options, name, input.shape));
  }

  void add_output(std::size_t position, const Term& value) {
    const ValueInfo& output = model_.graph.outputs[position];
    in_context([&] { return "output " + quote(output.name); },
               [&] {
                 require(output.is_tensor && is_tensor(value), "a sequence, map or optional cannot be an output");
                 const DataType type = output.element_type == 0 ? value.type() : element_type(output.element_type);
                 require(type == value.type() || (is_float(type) && is_float(value.type())),
                         "it is stated to be {}, but is {}", type_name(type), type_name(value.type()));
                 out_.set_label(std::string(output.name));
                 out_.output(cast(value, type), std::string(output.name));
               });
  }

  Term as_working_type(const Term& term) const {
    return term ? cast(term, working_type(term.type(), narrows_doubles_)) : term;
  }

  Term constant(std::string_view message) { return as_working_type(out_.constant(store_.decode(message))); }

  Term find(Scope& innermost, std::string_view name) {
    if (name.empty()) return {};
    for (Scope* scope = &innermost; scope != nullptr; scope = scope->parent) {
      if (const auto found = scope->values.find(name); found != scope->values.end()) {
        const std::optional<Term>& value = found->second;
        if (!value) throw AlreadyRefused();
        return *value;
      }
      const auto stored = scope->graph.initializers.find(name);
      if (stored == scope->graph.initializers.end()) continue;
      // Most weights are read once, and then live on only in another layout.
      Term term = constant(stored->second);
      if (++scope->reads[name] > 1) scope->values[name] = term;
      return term;
    }
    require(!innermost.graph.has_sparse_initializers, "sparse initialisers such as {} are not supported", quote(name));
    fail("{} is not an input, an initialiser or the output of an earlier node", quote(name));
  }

  const Function* find_function(const NodeProto& node) const {
    const auto found = functions_.find({node.domain, node.op, node.overload});
    return found == functions_.end() ? nullptr : found->second;
  }

  bool is_known(const NodeProto& node) const {
    return full_name(node) == "If" || find_function(node) != nullptr || find_translation(full_name(node)) != nullptr;
  }

  void refuse_unknown_operators(const GraphProto& graph) {
    for (const NodeProto& node : graph.nodes) {
      if (!is_known(node)) refusals_.add(label_of(node), full_name(node), "the operator is not supported");
      for (const Attribute& attribute : node.attributes) {
        if (attribute.graph) refuse_unknown_operators(*attribute.graph);
      }
    }
  }

  Call make_call(Scope& scope, const NodeProto& node) {
    Call call{out_, node, scope.opset};
    call.narrows_doubles = narrows_doubles_;
    call.must_unroll = unrolled_.contains(node.op);
    for (const std::string_view name : node.inputs) call.inputs.push_back(find(scope, name));
    for (const Attribute& attribute : node.attributes) {
      const auto passed = scope.arguments.find(attribute.reference);
      if (attribute.reference.empty()) call.attributes[attribute.name] = &attribute;
      if (!attribute.reference.empty() && passed != scope.arguments.end())
        call.attributes[attribute.name] = passed->second;
    }
    call.constant = [this](std::string_view message) { return constant(message); };
    call.translate = [this, &scope](const GraphProto& graph, const Terms& arguments) {
      require(arguments.size() == graph.inputs.size(), "its graph takes {} inputs, not {}", graph.inputs.size(),
              arguments.size());
      return enter(scope.inner(graph), arguments);
    };
    return call;
  }

  Terms enter(Scope scope, const Terms& arguments) {
    if (depth_ >= 2 * kMaxCallDepth) {
      translated_ = kMaxNodes;  // Each further call of a recursive function would only come here again.
      fail("graphs and functions are nested more than {} deep", 2 * kMaxCallDepth);
    }
    for (std::size_t index = 0; index < scope.graph.inputs.size(); ++index)
      scope.values[scope.graph.inputs[index].name] = index < arguments.size() ? arguments[index] : Term();
    const Emitter::KeptLabel kept(out_);
    ++depth_;
    const std::unique_ptr<int, void (*)(int*)> leave(&depth_, [](int* depth) { --*depth; });
    return translate(scope, 0);
  }

  Terms translate_node(Scope& scope, const NodeProto& node) {
    if (!is_known(node)) {
      has_unknown_operator_ = true;
      throw AlreadyRefused();
    }
    out_.set_label(std::string(label_of(node)));
    if (full_name(node) == "If") return translate_if(scope, node, false);
    const Call call = make_call(scope, node);
    if (const Function* function = find_function(node)) {
      Scope inner{function->body, nullptr, function->opset != 0 ? function->opset : scope.opset, call.attributes};
      for (const Attribute& absent : function->defaults) inner.arguments.try_emplace(absent.name, &absent);
      return enter(std::move(inner), call.inputs);
    }
    require(scope.opset > 0 || !node.domain.empty(), "the model states no opset");
    require(!call.has("broadcast") || !call.has("axis"), "the broadcasting of opsets before 7 is not supported");
    const auto is_list = [](const Term& input) { return input && !is_tensor(input); };
    const bool takes_lists = node.op.find("Sequence") != std::string_view::npos || node.op.starts_with("Optional") ||
                             node.op == "Identity" || node.op == "Loop";
    require(takes_lists || std::ranges::none_of(call.inputs, is_list),
            "a sequence or an empty optional stands for a tensor");
    return find_translation(full_name(node))->translate(call).terms;
  }

  void bind(Scope& scope, const NodeProto& node, const Terms& results) {
    for (std::size_t index = 0; index < node.outputs.size(); ++index) {
      if (node.outputs[index].empty()) continue;
      require(index < results.size() && results[index], "its output {} is not supported", index);
      scope.values[node.outputs[index]] = results[index];
      out_.name(results[index], std::string(node.outputs[index]));
    }
  }

  /// The graph's outputs, from its nodes from `first` on.
  Terms translate(Scope& scope, std::size_t first) {
    bool is_whole = true;
    for (std::size_t index = first; index < scope.graph.nodes.size(); ++index) {
      const NodeProto& node = scope.graph.nodes[index];
      if (++translated_ > kMaxNodes) {
        if (refusals_.empty())
          refusals_.add(label_of(node), node.op, fmt::format("the model expands to more than {} nodes", kMaxNodes));
        throw AlreadyRefused();
      }
      try {
        bind(scope, node, translate_node(scope, node));
        store_.release_pages();
        continue;
      } catch (const AlreadyRefused&) {
        is_whole = false;
      } catch (const Error& error) {
        if (node.op == "If" && is_whole && dynamic_cast<const RanksDiffer*>(&error) != nullptr)
          return fork(scope, node);
        refusals_.add(label_of(node), full_name(node), error.what());
        is_whole = false;
      }
      for (const std::string_view name : node.outputs) scope.values[name] = std::nullopt;
    }
    if (!is_whole) throw AlreadyRefused();
    Terms outputs;
    for (const ValueInfo& output : scope.graph.outputs) outputs.push_back(find(scope, output.name));
    return outputs;
  }

  /// An If. With `forks`, which is for branches that give different ranks, as PyTorch's squeeze does, each takes in the
  /// rest of the graph. A branch that does not fit the ranks or the chosen shapes becomes an error in the run.
  Terms translate_if(Scope& scope, const NodeProto& node, bool forks) {
    const Call call = make_call(scope, node);
    const Term condition = reshape(call[0], Shape());
    bool is_then = true;
    const auto take = [&](bool taken, bool is_checked) {
      is_then = taken;
      Terms results = call.translate(call.graph(taken ? "then_branch" : "else_branch"), {});
      require(!results.empty(), "a branch has no outputs");
      if (is_checked) {
        out_.set_label(fmt::format("{}/condition_must_be_{}", label_of(node), taken));
        for (Term& result : results) result = only_if(taken ? condition : unary(Op::LOGICAL_NOT, condition), result);
      }
      if (!forks) return results;
      Scope rest = scope.inner(scope.graph);
      bind(rest, node, results);
      return translate(rest, &node - scope.graph.nodes.data() + 1);
    };
    const Refusals before = refusals_;
    try {
      if (condition.is_constant()) return take(condition.ints()[0] != 0, false);
      Carried carried;
      return carried.from_tensors(out_.branch(
          condition, [&] { return carried.to_tensors(take(true, false)); },
          [&] { return carried.to_tensors(take(false, false)); }));
    } catch (const AlreadyRefused&) {
      if (condition.is_constant() || has_unknown_operator_ || !before.empty() || (!forks && !has_chosen_shapes_)) throw;
      if (!forks) {
        result_.warnings.push_back(
            fmt::format("the run fails if the condition of node {} is {}, since with these shapes: {}",
                        quote(label_of(node)), is_then, refusals_.lines()[0]));
      }
      refusals_ = before;
      return take(!is_then, true);
    }
  }

  Terms fork(Scope& scope, const NodeProto& node) {
    try {
      return translate_if(scope, node, true);
    } catch (const AlreadyRefused&) {
      throw;
    } catch (const Error& error) {
      refusals_.add(label_of(node), node.op, error.what() + std::string("; fixed input shapes may decide it"));
      throw AlreadyRefused();
    }
  }

  ModelProto model_;
  TensorStore store_;
  std::map<std::array<std::string_view, 3>, const Function*> functions_;
  Imported result_;
  Graph main_;
  Emitter out_{main_, &result_.module};
  std::set<std::string, std::less<>> unrolled_;
  Refusals refusals_;
  std::int64_t translated_ = 0;
  int depth_ = 0;
  bool narrows_doubles_ = false;
  bool has_chosen_shapes_ = false;
  bool has_unknown_operator_ = false;
};
// NOLINTEND(misc-no-recursion)

}  // namespace
}  // namespace hone::onnx

namespace hone {

bool is_onnx(const Bytes& file) {
  // Field 1, ir_version, is a number here, and a message in a TensorFlow graph. A SavedModel has a number there too,
  // but it is 1, and the first ONNX that exporters wrote is 3.
  return file.size() > 2 && file.data()[0] == std::byte{0x08} && file.data()[1] > std::byte{1} &&
         file.data()[1] < std::byte{0x80};
}

Imported import_onnx(const Bytes& file, const std::optional<std::filesystem::path>& folder,
                     const ImportOptions& options) {
  return onnx::Importer(onnx::parse_model(file.text()), {file, folder}).run(options);
}

}  // namespace hone
