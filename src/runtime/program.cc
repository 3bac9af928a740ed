#include "runtime/program.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/interruption.h"
#include "base/platform/pages.h"
#include "base/text.h"
#include "graph/grouping.h"
#include "graph/topology.h"
#include "ops/schema/control_flow.h"
#include "ops/schema/registry.h"
#include "passes/engine/fold_constants.h"
#include "passes/one_compat/lower_custom_operators.h"
#include "runtime/plan.h"
#include "runtime/thread_pool.h"

namespace hone {
namespace {

/// Names at once all that is missing from a graph and from those that it calls.
void require_runnable(const Session& session, int first, const Graph& entry) {
  const Module& module = *session.module;
  std::vector<int> graphs = {first};
  std::vector<bool> seen(module.graphs.size());
  std::vector<std::string> failures;
  for (std::size_t next = 0; next < graphs.size(); ++next) {
    const int index = graphs[next];
    if (seen[index]) continue;
    seen[index] = true;
    const Graph& graph = index == first ? entry : module.graphs[index];
    std::vector<NodeId> nodes = execution_order(graph);
    std::erase_if(nodes, [&](NodeId id) { return find_custom_operator(session, graph.nodes[id]) != nullptr; });
    for (const NodeId id : nodes) {
      for (const int callee : called_graphs(graph.nodes[id])) graphs.push_back(callee);
    }
    try {
      in_graph(index, [&] { require_supported(graph, nodes); });
    } catch (const Error& error) {
      failures.emplace_back(error.what());
    }
  }
  if (!failures.empty()) fail("{}", join(failures, "\n  "));
}

void check_input_shapes(const Graph& graph, const Shapes& shapes) {
  require(shapes.size() == graph.inputs.size(), "{} shapes are given for {} inputs", shapes.size(),
          graph.inputs.size());
  for (std::size_t position = 0; position < shapes.size(); ++position) {
    in_context([&] { return "input " + quote(graph.tensors[graph.inputs[position]].name); },
               [&] {
                 require(rank_of(shapes[position]) <= kMaxRank, "rank {} is past the limit of {}",
                         shapes[position].size(), kMaxRank);
                 for (const std::int32_t size : shapes[position]) to_size(size);
                 element_count(shapes[position]);
               });
  }
}

Session for_outermost_program(Session session) {
  session.called_state = std::make_shared<decltype(session.called_state)::element_type>();
  // What the application has registered comes first.
  const auto is_registered = [&](const Node& node) { return find_custom_operator(session, node) != nullptr; };
  if (std::optional<Module> lowered = lower_custom_operators(*session.module, is_registered))
    session.module = std::make_shared<const Module>(std::move(*lowered));
  return session;
}

bool stands_alone(const Node& node) {
  const Operator* declared = find_operator(node);
  return declared == nullptr || declared->is_hosted || node.annotations.find<PreparedWhenRun>() != nullptr;
}

enum StageKind { kFixedPlan, kVaryingPlan, kAlone };

StageKind stage_kind(const Graph& graph, const Node& node) {
  if (stands_alone(node)) return kAlone;
  const auto varies = [&](TensorId id) { return id != kNoTensor && graph.tensors[id].size_depends_on_data; };
  return std::ranges::any_of(node.inputs, varies) || std::ranges::any_of(node.outputs, varies) ? kVaryingPlan
                                                                                               : kFixedPlan;
}

/// The nodes of each stage. The host keeps the model's order, which suits its caches. A device pays for each plan, and
/// again whenever one is prepared anew, so for it the nodes are gathered, and those of fixed sizes kept apart.
std::vector<std::vector<NodeId>> cut_into_stages(const Graph& graph, bool has_device) {
  std::vector<NodeGroup> groups = {{.nodes = execution_order(graph)}};
  if (has_device) {
    std::vector<int> kinds(graph.nodes.size());
    for (const NodeId id : groups[0].nodes) kinds[id] = stage_kind(graph, graph.nodes[id]);
    groups = group_nodes(graph, groups[0].nodes, kinds, [](int kind) { return kind != kAlone; });
  }
  std::vector<std::vector<NodeId>> stages;
  for (const NodeGroup& group : groups) {
    bool ended = true;
    for (const NodeId id : group.nodes) {
      const Node& node = graph.nodes[id];
      if (ended || stands_alone(node)) stages.emplace_back();
      stages.back().push_back(id);
      // A stage ends with a node that updates state, so that no fusion moves a reader of it past that node.
      ended = stands_alone(node) || node.has_side_effects;
    }
  }
  return stages;
}

}  // namespace

template <class Body>
void Program::locate_errors(const Body& body) const {
  in_context([&] { return is_called_ ? std::string() : session_.module->source; }, [&] { in_graph(index_, body); });
}

Program::Program(Session session, const ProgramOptions& options)
    : session_(options.is_called ? std::move(session) : for_outermost_program(std::move(session))),
      files_(options.is_called ? FileWatch() : FileWatch(*session_.module)),
      index_(options.graph),
      is_called_(options.is_called),
      graph_(session_.module->graphs[index_]),
      values_(graph_),
      is_readable_(graph_.tensors.size()),
      seen_resets_(session_.memory->resets - 1) {
  require(session_.threads >= 0 && session_.threads <= kMaxThreads, "the number of threads must be 0 to {}, not {}",
          kMaxThreads, session_.threads);
  if (!options.outputs.empty()) graph_.outputs = options.outputs;
  // A kept tensor can need nodes that no output does.
  graph_.outputs.insert(graph_.outputs.end(), options.kept.begin(), options.kept.end());
  if (session_.watch) {
    const std::vector<TensorId>& watched = session_.watch->tensors[index_];
    graph_.outputs.insert(graph_.outputs.end(), watched.begin(), watched.end());
  }
  if (!is_called_) in_module(*session_.module, [&] { require_runnable(session_, index_, graph_); });
  locate_errors([&] {
    prepare(options);
    make_stages();
    follow_reset();
  });
  files_.check();
}

void Program::prepare(const ProgramOptions& options) {
  for (NodeId id = 0; id < graph_.node_count(); ++id) {
    Node& node = graph_.nodes[id];
    node.annotations.set(Origin{index_, id});
    if (node.has_side_effects) node.annotations.set(session_.memory->streams[{index_, id}]);
  }
  for (TensorId id = 0; id < graph_.tensor_count(); ++id) {
    if (!graph_.tensors[id].is_variable) continue;
    graph_.tensors[id].data = {};
    variables_.push_back(id);
  }

  Shapes shapes = options.input_shapes;
  if (shapes.empty()) {
    for (const TensorId id : graph_.inputs) shapes.push_back(graph_.tensors[id].shape);
  }
  check_input_shapes(graph_, shapes);
  fix_input_shapes(graph_, shapes);

  CallShapes calls(*session_.module, [&](const ShapeContext& node) -> std::optional<Shapes> {
    const CustomOperator* custom = find_custom_operator(session_, node.node());
    if (custom == nullptr || !custom->shapes) return std::nullopt;
    const CustomCall call = custom_call(node);
    const bool is_open = std::any_of(call.inputs.begin(), call.inputs.end(),
                                     [](const TensorInfo& input) { return input.size_depends_on_data; });
    if (is_open) return Shapes();
    Shapes results = custom->shapes(call);
    require(results.size() == call.outputs.size() && std::all_of(results.begin(), results.end(), is_known),
            "its operator must give {} whole shapes", call.outputs.size());
    return results;
  });
  fold_constants(graph_, FoldFor::kRun, {.everywhere = true}, std::ref(calls));
}

void Program::make_stages() {
  const std::vector<std::vector<NodeId>> runs = cut_into_stages(graph_, session_.backends.has_device());
  for (const auto* list : {&graph_.inputs, &graph_.outputs, &variables_}) {
    for (const TensorId id : *list) is_readable_[id] = true;
  }
  std::vector<bool> leaves = is_readable_;
  std::vector<std::size_t> writers(graph_.tensors.size());
  for (std::size_t run = 0; run < runs.size(); ++run) {
    for (const NodeId id : runs[run]) {
      for (const TensorId input : graph_.nodes[id].inputs) {
        if (input != kNoTensor && writers[input] != run) leaves[input] = true;
      }
      for (const TensorId output : graph_.nodes[id].outputs) writers[output] = run;
    }
  }

  std::uint64_t value_bytes = 0;
  for (TensorId id = 0; id < graph_.tensor_count(); ++id) {
    if (leaves[id] && !graph_.tensors[id].is_constant()) value_bytes += graph_.tensors[id].byte_size();
  }
  check_working_memory(value_bytes);
  for (TensorId id = 0; id < graph_.tensor_count(); ++id) {
    if (is_readable_[id]) values_.get(id);
  }
  if (is_called_ && session_.called_state) share_variables();

  // The stages hold the constants that they need. The last one can then let go of each as soon as it is packed.
  const auto drop_constants = [&] {
    const Bytes none(std::vector<std::byte>{});
    for (Tensor& tensor : graph_.tensors) {
      if (tensor.is_constant()) tensor.data = none;
    }
  };
  for (const std::vector<NodeId>& run : runs) {
    if (stands_alone(graph_.nodes[run[0]])) {
      stages_.push_back(node_stage(session_, {graph_, run[0]}, values_));
      continue;
    }
    Extract part = extract(graph_, run);
    if (&run == &runs.back()) drop_constants();
    stages_.push_back(planned_stage(session_, std::move(part), leaves, values_, !is_called_ && runs.size() == 1));
  }
  drop_constants();
}

void Program::share_variables() {
  for (const TensorId id : variables_) {
    const auto [entry, is_new] = session_.called_state->try_emplace({index_, id}, values_.get(id));
    if (is_new) std::ranges::fill(entry->second.bytes(), graph_.tensors[id].reset_byte());
    if (entry->second.shape() == graph_.tensors[id].shape) values_.get(id) = entry->second;
  }
  // The outermost program clears them.
  variables_.clear();
}

std::size_t Program::arena_bytes() const {
  std::size_t total = 0;
  for (const auto& stage : stages_) total += stage->arena_bytes();
  for (TensorId id = 0; id < graph_.tensor_count(); ++id) {
    const Value* value = values_.find(id);
    if (value != nullptr && !graph_.tensors[id].is_constant())
      total += round_up(value->bytes().size(), kBufferAlignment);
  }
  return total;
}

std::vector<NodePlacement> Program::placement() const {
  std::vector<NodePlacement> nodes;
  for (const auto& stage : stages_) stage->place(nodes);
  return nodes;
}

Value* Program::find(TensorId id) { return is_readable_[id] ? &values_.get(id) : nullptr; }

void Program::follow_reset() {
  if (std::exchange(seen_resets_, session_.memory->resets) == session_.memory->resets) return;
  for (const TensorId id : variables_) std::ranges::fill(values_.get(id).bytes(), graph_.tensors[id].reset_byte());
  if (is_called_) return;
  for (const auto& [place, value] : *session_.called_state)
    std::ranges::fill(value.bytes(), session_.module->graphs[place.first].tensors[place.second].reset_byte());
}

void Program::run() {
  poll_interruption();
  files_.check();
  locate_errors([&] {
    follow_reset();
    for (const auto& stage : stages_) stage->run();
    if (session_.watch) session_.watch->see(index_, *this);
  });
  files_.check();
}

std::vector<StepInfo> Program::profile() {
  std::vector<StepInfo> steps;
  locate_errors([&] {
    follow_reset();
    for (const auto& stage : stages_) stage->profile(steps);
  });
  files_.check();
  return steps;
}

}  // namespace hone
