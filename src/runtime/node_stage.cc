// Nodes that no plan can hold: calls, resource variables, an application's operators, and those whose shapes or
// kernels depend on values.

#include <algorithm>
#include <functional>

#include "base/platform/stopwatch.h"
#include "graph/extract.h"
#include "ops/schema/control_flow.h"
#include "ops/schema/registry.h"
#include "runtime/calls.h"
#include "runtime/partitioner.h"
#include "runtime/program.h"

namespace hone {
namespace {

Value& variable_of(const Value& handle) {
  require(handle.variable != nullptr, "its handle names no variable");
  return *handle.variable;
}

Action variable_action(const Session& session, const NodeView& node, const ValueList& in, const ValueList& out) {
  if (node.op() == Op::VAR_HANDLE) {
    const std::pair name(node.option(opt::container), node.option(opt::shared_name));
    Value* variable = &session.memory->variables.try_emplace(name, Memory::unassigned()).first->second;
    return [variable, handle = out[0]] { handle->variable = variable; };
  }
  if (node.op() == Op::ASSIGN_VARIABLE) return [in] { variable_of(*in[0]).assign(*in[1]); };
  return [handle = in[0], result = out[0]] {
    const Value& variable = variable_of(*handle);
    require(variable.type() != DataType::kResource, "the variable is read before it is assigned");
    require(variable.type() == result->type(), "the variable holds {}, not {}", type_name(variable.type()),
            type_name(result->type()));
    result->assign(variable);
  };
}

Action custom_action(const CustomOperator& custom, const NodeView& node, const ValueList& in, const ValueList& out) {
  return [&custom, call = custom_call(node), in, out]() mutable {
    call.input_data.clear();
    call.output_data.clear();
    bool resized = false;
    for (std::size_t index = 0; index < in.size(); ++index) {
      if (in[index] == nullptr) continue;
      call.inputs[index].shape = in[index]->shape();
      resized = resized || call.inputs[index].size_depends_on_data;
    }
    const Shapes shapes = resized && custom.shapes ? custom.shapes(call) : Shapes();
    for (std::size_t index = 0; index < out.size(); ++index) {
      if (resized && custom.shapes) {
        require(shapes.size() == out.size(), "has {} outputs, and was given {} shapes", out.size(), shapes.size());
        for (const std::int32_t size : shapes[index]) to_size(size);
        out[index]->reshape(shapes[index]);
      }
      call.outputs[index].shape = out[index]->shape();
      call.output_data.push_back(out[index]->bytes());
    }
    for (const Value* input : in)
      call.input_data.emplace_back(input != nullptr ? input->bytes() : std::span<std::byte>());
    custom.run(call);
  };
}

/// Runs a node whose rule needs values of the run. Its kernel, which may hold a random stream, is kept for as long as
/// those values and the input shapes stay the same.
class PreparedNode {
 public:
  PreparedNode(Graph alone, ValueList in, ValueList out)
      : graph_(std::move(alone)), in_(std::move(in)), out_(std::move(out)), inputs_(in_.size()), outputs_(out_.size()) {
    // Inference need not work out what the kernel is about to.
    graph_.nodes[0].has_side_effects = true;
    for (const TensorId input : graph_.inputs) {
      const std::vector<TensorId>& ids = graph_.nodes[0].inputs;
      arguments_.push_back({input, in_[std::ranges::find(ids, input) - ids.begin()]});
    }
  }

  void run() {
    if (!kernel_ || !std::ranges::all_of(arguments_, [&](const Argument& argument) { return is_same(argument); }))
      prepare();
    for (std::size_t index = 0; index < in_.size(); ++index)
      inputs_[index] = in_[index] != nullptr ? in_[index]->bytes().data() : nullptr;
    for (std::size_t index = 0; index < out_.size(); ++index) outputs_[index] = out_[index]->bytes().data();
    NodeView(graph_, 0).blame([&] { kernel_({inputs_, outputs_}); });
  }

 private:
  /// An input that is no constant of the model.
  struct Argument {
    TensorId id;
    const Value* value;
    bool is_asked_for = false;
  };

  bool is_same(const Argument& argument) const {
    const Tensor& tensor = graph_.tensors[argument.id];
    return tensor.shape == argument.value->shape() &&
           (!argument.is_asked_for || std::ranges::equal(tensor.data.view(), argument.value->bytes()));
  }

  bool infers_shapes() {
    infer_shapes(graph_);
    return graph_.nodes[0].annotations.find<PreparedWhenRun>() == nullptr;
  }

  /// Finds the values that the rule asks for by withholding each in turn.
  void find_needed_values() {
    for (const Argument& argument : arguments_) graph_.tensors[argument.id].data = argument.value->as_constant();
    for (Argument& argument : arguments_) {
      if (argument.is_asked_for) continue;
      Bytes& data = graph_.tensors[argument.id].data;
      data = {};
      argument.is_asked_for = !infers_shapes();
      if (argument.is_asked_for) data = argument.value->as_constant();
    }
  }

  void prepare() {
    kernel_ = nullptr;
    Shapes shapes;
    for (const Argument& argument : arguments_) shapes.push_back(argument.value->shape());
    fix_input_shapes(graph_, shapes);
    copy_needed_values();
    if (!infers_shapes()) {
      find_needed_values();
      copy_needed_values();
      if (!infers_shapes()) NodeView(graph_, 0).blame([] { fail("its sizes or settings must not be a variable"); });
    }
    const NodeView ready(graph_, 0);
    ready.blame([&] {
      for (int index = 0; index < ready.output_count(); ++index) {
        require(!ready.output(index).size_depends_on_data, "the size of its output is not known");
        out_[index]->reshape(ready.output(index).shape);
      }
    });
    kernel_ = prepare_reference(ready);
  }

  void copy_needed_values() {
    for (const Argument& argument : arguments_)
      graph_.tensors[argument.id].data = argument.is_asked_for ? Bytes::copy_of(argument.value->bytes()) : Bytes();
  }

  Graph graph_;
  ValueList in_;
  ValueList out_;
  std::vector<Argument> arguments_;
  Kernel kernel_;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
};

class NodeStage final : public ProgramStage {
 public:
  NodeStage(const Session& session, const NodeView& node, const ValueList& in, const ValueList& out)
      : node_(node), placement_{placement_of(node)} {
    const auto blamed = [&](std::string kernel, Action action) {
      kernel_ = std::move(kernel);
      action_ = [node, action = std::move(action)] { node.blame(action); };
    };
    if (const CustomOperator* custom = find_custom_operator(session, node.node())) {
      blamed("custom", custom_action(*custom, node, in, out));
    } else if (!called_graphs(node.node()).empty()) {
      blamed("call", call_action(session, node, in, out, called_));
    } else if (find_operator(node.node())->is_hosted) {
      blamed("variable", variable_action(session, node, in, out));
    } else {
      const NodeId id = node.id();
      const Graph alone = extract(node.graph(), {&id, 1}).graph;
      const std::vector<NodeId> order = {0};
      Partitioner partitioner(alone, order, session.backends);
      placement_ = partitioner.placement(partitioner.partition(false));
      action_ = [prepared = std::make_shared<PreparedNode>(alone, in, out)] { prepared->run(); };
    }
  }

  void run() override { action_(); }

  void place(std::vector<NodePlacement>& nodes) const override {
    append_placement(nodes, placement_);
    for (const std::shared_ptr<Program>& program : called_) {
      if (program) append_placement(nodes, program->placement());
    }
  }

  void profile(std::vector<StepInfo>& steps) override {
    const Stopwatch watch;
    run();
    const double milliseconds = watch.elapsed();
    const NodeId id = node_.id();
    steps.emplace_back(StepInfo::of(node_.graph(), {&id, 1}, kernel_)).milliseconds = milliseconds;
  }

 private:
  NodeView node_;
  std::vector<NodePlacement> placement_;
  std::string kernel_ = "reference";
  CalledPrograms called_;
  Action action_;
};

}  // namespace

const CustomOperator* find_custom_operator(const Session& session, const Node& node) {
  if (node.op != Op::CUSTOM || find_operator(node) != nullptr) return nullptr;
  const auto& all = session.custom_operators;
  const auto found = std::find_if(all.begin(), all.end(),
                                  [&](const CustomOperator& custom) { return custom.name == node.custom_name; });
  return found == all.end() ? nullptr : &*found;
}

CustomCall custom_call(const NodeView& node) {
  CustomCall call{.options = node.node().custom_options.view(),
                  .outputs = tensor_infos(node.graph(), node.node().outputs)};
  for (const TensorId id : node.node().inputs) {
    call.inputs.push_back(id == kNoTensor ? TensorInfo{.index = kNoTensor} : tensor_infos(node.graph(), {id})[0]);
  }
  return call;
}

std::unique_ptr<ProgramStage> node_stage(const Session& session, const NodeView& node, Values& values) {
  ValueList in;
  ValueList out;
  for (const TensorId id : node.node().inputs) in.push_back(id == kNoTensor ? nullptr : &values.get(id));
  for (const TensorId id : node.node().outputs) out.push_back(&values.get(id));
  return std::make_unique<NodeStage>(session, node, in, out);
}

}  // namespace hone
