#include "runtime/calls.h"

#include <algorithm>

#include "graph/topology.h"
#include "ops/layout/indices.h"
#include "ops/schema/control_flow.h"
#include "runtime/program.h"

namespace hone {
namespace {

/// One place from which a graph is called. Its program is made on the first call, and again for other shapes.
class Callee {
 public:
  /// `outputs`, if there are any, stand in for the graph's.
  Callee(const Session& session, int graph, std::shared_ptr<Program>& program, std::vector<TensorId> outputs = {})
      : session_(&session),
        program_(program),
        options_{.graph = graph, .outputs = std::move(outputs), .is_called = true} {
    Graph called = session.module->graphs[graph];
    if (!options_.outputs.empty()) called.outputs = options_.outputs;
    const Uses uses(called, execution_order(called));
    for (const TensorId id : called.inputs)
      is_read_.push_back(session.watch || !uses.consumers(id).empty() || uses.is_graph_output(id));
  }

  /// An argument that `is_unchanged` marks has the value of the last call.
  const Program& operator()(std::span<Value* const> arguments, const std::vector<bool>& is_unchanged = {}) {
    session_->check_cancelled();
    bool fits = program_ != nullptr;
    for (std::size_t index = 0; fits && index < arguments.size(); ++index) {
      fits = arguments[index]->type() == DataType::kResource || !is_read_[index] ||
             program_->input(index).shape() == arguments[index]->shape();
    }
    if (!fits) {
      options_.input_shapes.clear();
      for (const Value* argument : arguments) options_.input_shapes.push_back(argument->shape());
      program_ = std::make_shared<Program>(*session_, options_);
    }
    for (std::size_t index = 0; index < arguments.size(); ++index) {
      const bool has_it = fits && index < is_unchanged.size() && is_unchanged[index];
      if (is_read_[index] && !has_it) program_->input(index).assign(*arguments[index]);
    }
    program_->run();
    return *program_;
  }

 private:
  const Session* session_;
  std::shared_ptr<Program>& program_;
  ProgramOptions options_;
  std::vector<bool> is_read_;
};

void take_results(const Program& program, const ValueList& targets) {
  for (std::size_t index = 0; index < targets.size(); ++index) targets[index]->assign(program.output(index));
}

bool is_true(const Value& condition) {
  if (condition.bytes().size() != 1)
    fail("its condition has shape {}, and must be one value", to_string(condition.shape()));
  return condition.bytes()[0] != std::byte{0};
}

/// As DYNAMIC_UPDATE_SLICE does, which moves a block that would stick out.
void update_in_place(Value& list, const Value& block, const Value& corner) {
  const Shape& whole = list.shape();
  const Shape& part = block.shape();
  require(std::ranges::equal(part, whole, std::less_equal()) && element_count(corner.shape()) == rank_of(whole),
          "an update of shape {} does not fit into {}", to_string(part), to_string(whole));
  if (block.bytes().empty()) return;
  // The trailing axes that are whole, and the one before them, make a run of bytes.
  int outer = std::max(rank_of(whole) - 1, 0);
  while (outer > 0 && part[outer] == whole[outer]) --outer;
  const std::int64_t runs = element_count(part, 0, outer);
  const std::size_t run_bytes = block.bytes().size() / runs;
  for (std::int64_t run = 0; run < runs; ++run) {
    std::int64_t offset = 0;
    for (int axis = 0; axis < rank_of(whole); ++axis) {
      const std::int64_t start =
          std::clamp<std::int64_t>(index_at(corner.type(), corner.bytes().data(), axis), 0, whole[axis] - part[axis]);
      offset =
          offset * whole[axis] + start + (axis < outer ? run / element_count(part, axis + 1, outer) % part[axis] : 0);
    }
    std::ranges::copy(block.bytes().subspan(run * run_bytes, run_bytes),
                      &list.bytes()[offset * element_size(list.type())]);
  }
}

/// A turn costs no more than what it changes: a value that is only passed on is not copied again, and one that is only
/// written into is updated in place. Otherwise a loop over a sequence would take quadratic time.
Action loop_action(const Session& session, const NodeView& node, const ValueList& in, const ValueList& out,
                   CalledPrograms& called) {
  const int number = node.option(opt::body_graph);
  const Graph& graph = session.module->graphs[number];
  const Uses uses(graph, execution_order(graph));
  std::vector<bool> is_passed_on;
  std::vector<TensorId> outputs = graph.outputs;
  // For each value that is updated, the output that says where; its own output is then the block.
  std::vector<std::size_t> corners(out.size());
  for (std::size_t index = 0; index < out.size(); ++index) {
    is_passed_on.push_back(graph.inputs[index] == outputs[index]);
    const NodeId writer = uses.producer(outputs[index]);
    if (writer == kNoNode || graph.nodes[writer].op != Op::DYNAMIC_UPDATE_SLICE) continue;
    const std::vector<TensorId>& operands = graph.nodes[writer].inputs;
    if (operands[0] != graph.inputs[index]) continue;
    outputs[index] = operands[1];
    corners[index] = outputs.size();
    outputs.push_back(operands[2]);
  }
  return [=, condition = Callee(session, node.option(opt::condition_graph), called[0]),
          body = Callee(session, number, called[1], outputs)]() mutable {
    const std::vector<bool> none;
    for (std::size_t index = 0; index < in.size(); ++index) out[index]->assign(*in[index]);
    for (const auto* known = &none; is_true(condition(out, *known).output(0)); known = &is_passed_on) {
      const Program& turn = body(out, *known);
      for (std::size_t index = 0; index < out.size(); ++index) {
        if (corners[index] != 0) {
          update_in_place(*out[index], turn.output(index), turn.output(corners[index]));
        } else if (!is_passed_on[index]) {
          out[index]->assign(turn.output(index));
        }
      }
    }
  };
}

}  // namespace

Action call_action(const Session& session, const NodeView& node, const ValueList& in, const ValueList& out,
                   CalledPrograms& called) {
  if (node.op() == Op::WHILE) return loop_action(session, node, in, out, called);
  const std::vector<int> graphs = called_graphs(node.node());
  Callee first(session, graphs.front(), called[0]);
  if (node.op() == Op::IF) {
    return [=, second = Callee(session, graphs.back(), called[1])]() mutable {
      take_results((is_true(*in[0]) ? first : second)(std::span(in).subspan(1)), out);
    };
  }
  if (node.op() == Op::CALL_ONCE) {
    return [first, graph = graphs.front(), &memory = *session.memory]() mutable {
      if (memory.initialized.contains(graph)) return;
      first({});
      memory.initialized.insert(graph);
    };
  }
  return [=]() mutable { take_results(first(in), out); };
}

}  // namespace hone
