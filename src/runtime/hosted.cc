#include "runtime/hosted.h"

#include <algorithm>

#include "ops/schema/control_flow.h"
#include "ops/schema/registry.h"
#include "runtime/program.h"

namespace hone {
namespace {

using Action = std::function<void()>;

/// One place from which a graph is called. A loop's body keeps all its values as state from turn to turn.
class Callee {
 public:
  Callee(ExecutionContext& context, const Node& node, int position)
      : context_(&context),
        program_(&context.called[{*node.annotations.find<Origin>(), position}]),
        graph_(called_graphs(node)[position]),
        is_body_(node.op == Op::WHILE && position == 1) {}

  Program& inferred(const Shapes& shapes) const {
    if (*program_) {
      (*program_)->infer(shapes);
      return **program_;
    }
    GraphRequest request{graph_};
    for (int index = 0; is_body_ && index < std::ssize(shapes); ++index) request.state.emplace_back(index, index);
    return *(*program_ = std::make_shared<Program>(*context_, std::move(request), shapes));
  }

  /// Hands over the arguments, but for those that `is_unchanged` marks as having the value of the last call.
  Program& given(std::span<Value* const> arguments, const std::vector<bool>& is_unchanged = {}) const {
    context_->session.check_cancelled();
    bool fits = *program_ && (*program_)->has_buffers();
    for (std::size_t index = 0; fits && index < arguments.size(); ++index)
      fits = (*program_)->input(index).shape() == arguments[index]->shape();
    if (!fits) {
      Shapes shapes;
      for (const Value* argument : arguments) shapes.push_back(argument->shape());
      context_->inferred_calls = 0;
      inferred(shapes).size_buffers();
    }
    Program& program = **program_;
    for (std::size_t index = 0; index < arguments.size(); ++index) {
      const bool has_it = index < is_unchanged.size() && is_unchanged[index];
      if (!has_it && (is_body_ || program.reads_input(index))) program.input(index).assign(*arguments[index]);
    }
    return program;
  }

  void call(std::span<Value* const> arguments, const ValueList& results) const {
    Program& program = given(arguments);
    program.run();
    for (std::size_t index = 0; index < results.size(); ++index) results[index]->assign(program.output(index));
  }

 private:
  ExecutionContext* context_;
  std::shared_ptr<Program>* program_;
  int graph_;
  bool is_body_;
};

bool is_true(const Value& condition) {
  if (condition.bytes().size() != 1)
    fail("its condition has shape {}, and must be one value", to_string(condition.shape()));
  return condition.bytes()[0] != std::byte{0};
}

/// A turn costs no more than what it changes, or a loop over a sequence would take quadratic time.
Action loop_action(ExecutionContext& context, const NodeView& node, const ValueList& in, const ValueList& out) {
  const Graph& graph = context.session.module->graphs[node.option(opt::body_graph)];
  std::vector<bool> is_passed_on;
  for (std::size_t index = 0; index < out.size(); ++index)
    is_passed_on.push_back(graph.inputs[index] == graph.outputs[index]);
  return [=, condition = Callee(context, node.node(), 0), body = Callee(context, node.node(), 1), now = in]() mutable {
    const auto goes_on = [&](const std::vector<bool>& is_unchanged) {
      Program& program = condition.given(now, is_unchanged);
      program.run();
      return is_true(program.output(0));
    };
    now = in;
    if (goes_on({})) {
      Program& turn = body.given(in);
      for (std::size_t index = 0; index < now.size(); ++index) now[index] = &turn.input(index);
      do turn.run();
      while (goes_on(is_passed_on));
    }
    for (std::size_t index = 0; index < out.size(); ++index) out[index]->assign(*now[index]);
  };
}

Action call_action(ExecutionContext& context, const NodeView& node, const ValueList& in, const ValueList& out) {
  if (node.op() == Op::WHILE) return loop_action(context, node, in, out);
  const Callee first(context, node.node(), 0);
  if (node.op() == Op::IF) {
    return [=, second = Callee(context, node.node(), 1)] {
      (is_true(*in[0]) ? first : second).call(std::span(in).subspan(1), out);
    };
  }
  if (node.op() != Op::CALL_ONCE) return [=] { first.call(in, out); };
  return [first, graph = node.option(opt::init_graph), &memory = *context.session.memory] {
    if (memory.initialized.contains(graph)) return;
    first.call({}, {});
    memory.initialized.insert(graph);
  };
}

Value& variable_of(const Value& handle) {
  require(handle.variable != nullptr, "its handle names no variable");
  return *handle.variable;
}

Action variable_action(Memory& memory, const NodeView& node, const ValueList& in, const ValueList& out) {
  if (node.op() == Op::VAR_HANDLE)
    return [variable = &variable_named_by(node.node(), memory), handle = out[0]] { handle->variable = variable; };
  if (node.op() == Op::ASSIGN_VARIABLE) return [in] { variable_of(*in[0]).assign(*in[1]); };
  return [handle = in[0], result = out[0], type = node.output().type] {
    const Value& variable = variable_of(*handle);
    require(variable.type() != DataType::kResource, "the variable is read before it is assigned");
    require(variable.type() == type, "the variable holds {}, not {}", type_name(variable.type()), type_name(type));
    result->assign(variable);
  };
}

CustomCall custom_call(const NodeView& node) {
  CustomCall call{.options = node.node().custom_options.view(),
                  .outputs = tensor_infos(node.graph(), node.node().outputs)};
  for (const TensorId id : node.node().inputs)
    call.inputs.push_back(id == kNoTensor ? TensorInfo{.index = kNoTensor} : tensor_infos(node.graph(), {id})[0]);
  return call;
}

Action custom_action(const CustomOperator& custom, const NodeView& node, const ValueList& in, const ValueList& out) {
  return [&custom, call = custom_call(node), in, out]() mutable {
    call.input_data.clear();
    call.output_data.clear();
    for (std::size_t index = 0; index < in.size(); ++index) {
      if (in[index] != nullptr) call.inputs[index].shape = in[index]->shape();
    }
    if (custom.shapes && !std::ranges::all_of(out, &Value::is_fixed)) {
      const Shapes shapes = custom.shapes(call);
      require(shapes.size() == out.size(), "has {} outputs, and was given {} shapes", out.size(), shapes.size());
      for (std::size_t index = 0; index < out.size(); ++index) {
        for (const std::int32_t size : shapes[index]) to_size(size);
        out[index]->reshape(shapes[index]);
      }
    }
    for (std::size_t index = 0; index < out.size(); ++index) {
      call.outputs[index].shape = out[index]->shape();
      call.output_data.push_back(out[index]->bytes());
    }
    for (const Value* input : in)
      call.input_data.emplace_back(input != nullptr ? input->bytes() : std::span<std::byte>());
    custom.run(call);
  };
}

}  // namespace

std::pair<std::string, std::string> variable_name(const Node& handle) {
  return {handle.options.get(opt::container), handle.options.get(opt::shared_name)};
}

Value& variable_named_by(const Node& handle, Memory& memory) {
  return memory.variables.try_emplace(variable_name(handle), Memory::unassigned()).first->second;
}

std::optional<Shapes> custom_shapes(const Session& session, const ShapeContext& node) {
  const CustomOperator* custom = session.find_custom_operator(node.node());
  if (custom == nullptr || !custom->shapes) return std::nullopt;
  const CustomCall call = custom_call(node);
  if (std::ranges::any_of(call.inputs, &TensorInfo::size_depends_on_data)) return Shapes();
  Shapes results = custom->shapes(call);
  require(results.size() == call.outputs.size() && std::all_of(results.begin(), results.end(), is_known),
          "its operator must give {} whole shapes", call.outputs.size());
  return results;
}

std::optional<Shapes> hosted_shapes(ExecutionContext& context, const ShapeContext& node, const NodeView& stated) {
  if (find_operator(node.node()) == nullptr) return custom_shapes(context.session, node);
  if (node.op() == Op::READ_VARIABLE)
    return stated.output().size_depends_on_data ? Shapes() : Shapes{stated.output().shape};
  return call_shapes(node, [&](int position, const Shapes& arguments) -> std::optional<Shapes> {
    if (++context.inferred_calls > kMaxInferredCalls) return std::nullopt;
    try {
      return known_output_shapes(Callee(context, node.node(), position).inferred(arguments).graph(),
                                 node.output_count());
    } catch (const Error&) {
      // A branch may well not fit the shapes for which it is never taken. If it is taken, the run says why.
      return std::nullopt;
    }
  });
}

HostedAction hosted_action(ExecutionContext& context, const NodeView& node, const ValueList& in, const ValueList& out) {
  if (const CustomOperator* custom = context.session.find_custom_operator(node.node()))
    return {"custom", custom_action(*custom, node, in, out)};
  if (!called_graphs(node.node()).empty()) return {"call", call_action(context, node, in, out)};
  return {"variable", variable_action(*context.session.memory, node, in, out)};
}

}  // namespace hone
