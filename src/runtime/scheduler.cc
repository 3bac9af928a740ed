#include "runtime/scheduler.h"

#include <algorithm>

#include "ops/schema/registry.h"
#include "passes/engine/sizes.h"
#include "runtime/memory_plan.h"

namespace hone {

namespace {

/// What `key` is paired with; -1 if nothing.
std::int32_t partner(std::span<const std::pair<std::int32_t, std::int32_t>> pairs, std::int32_t key) {
  const auto found = std::ranges::find(pairs, key, &std::pair<std::int32_t, std::int32_t>::first);
  return found != pairs.end() ? found->second : -1;
}

}  // namespace

Scheduler::Scheduler(const StepMaker& maker, Graph& sized, const std::vector<int>& twin_classes, int threads)
    : maker_(maker),
      graph_(sized),
      threads_(threads),
      made_(sized.nodes.size()),
      positions_(sized.nodes.size()),
      is_wanted_(sized.nodes.size()),
      producers_(find_producers(sized)),
      models_(twin_classes) {}

bool Scheduler::is_current(NodeId id) const {
  const auto& sources = made_[id].sources;
  return !sources.empty() &&
         std::ranges::all_of(sources, [&](const auto& source) { return revisions_[source.first] == source.second; });
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than a step has nodes.
bool Scheduler::pair_up(const Made& model, NodeId theirs, NodeId own) {
  if (const NodeId known = partner(node_pairs_, theirs); known != kNoNode) return known == own;
  const bool runs_here =
      own != kNoNode && std::cmp_less(positions_[own], nodes_.size()) && nodes_[positions_[own]] == own;
  if (!runs_here || revisions_[own] != revisions_[theirs] || find_operator(graph_.nodes[own])->linear) return false;
  node_pairs_.emplace_back(theirs, own);
  for (std::size_t index = 0; index < graph_.nodes[own].inputs.size(); ++index) {
    const TensorId their_input = graph_.nodes[theirs].inputs[index];
    const TensorId own_input = graph_.nodes[own].inputs[index];
    if (their_input == kNoTensor) continue;
    if (const TensorId known = partner(tensor_pairs_, their_input); known != kNoTensor && known != own_input)
      return false;
    tensor_pairs_.emplace_back(their_input, own_input);
    const NodeId writer = producers_[their_input];
    if (std::ranges::count(model.sources, writer, &std::pair<NodeId, std::uint64_t>::first) == 0) continue;
    const NodeId own_writer = producers_[own_input];
    const auto output_of = [&](NodeId id, TensorId tensor) {
      return std::ranges::find(graph_.nodes[id].outputs, tensor) - graph_.nodes[id].outputs.begin();
    };
    if (!pair_up(model, writer, own_writer) || output_of(writer, their_input) != output_of(own_writer, own_input))
      return false;
  }
  return true;
}

/// Steps with no weights serve any nodes that are wired as their own are, and are their twins.
bool Scheduler::copy_from_twin(NodeId id, NodeId twin) {
  // Pairing takes quadratic time.
  constexpr std::size_t kMostNodesAndOperands = 64;
  const Made& model = made_[twin];
  if (revisions_[id] != revisions_[twin] ||
      model.sources.size() + graph_.nodes[id].inputs.size() > kMostNodesAndOperands)
    return false;
  node_pairs_.clear();
  tensor_pairs_.clear();
  if (!pair_up(model, twin, id) || !is_current(twin)) return false;
  for (std::size_t index = 0; index < graph_.nodes[id].outputs.size(); ++index)
    tensor_pairs_.emplace_back(graph_.nodes[twin].outputs[index], graph_.nodes[id].outputs[index]);
  bool is_whole = true;
  const auto translate = [&](std::vector<std::int32_t>& ids, const auto& pairs) {
    for (std::int32_t& each : ids) is_whole = (each == -1 || (each = partner(pairs, each)) != -1) && is_whole;
  };
  for (Step& step : made_[id].steps = model.steps) {
    for (auto* list : {&step.inputs, &step.outputs}) translate(*list, tensor_pairs_);
    for (auto* list : {&step.nodes, &step.seen}) translate(*list, node_pairs_);
  }
  return is_whole;
}

void Scheduler::make(NodeId id) {
  Made& made = made_[id];
  made.sources.clear();
  if (models_.find_or_add(id, [&](NodeId twin) { return copy_from_twin(id, twin); }) == kNoNode) {
    // Preparing a node may take memory in proportion to its tensors, so this cannot wait for the memory plan.
    check_operands_fit({graph_, id});
    made.steps = maker_.steps_for(graph_, id, threads_);
  }
  made.sources.emplace_back(id, revisions_[id]);
  for (const Step& step : made.steps) {
    for (const auto* list : {&step.nodes, &step.seen}) {
      for (const NodeId source : *list) made.sources.emplace_back(source, revisions_[source]);
    }
  }
}

const std::vector<const Step*>& Scheduler::steps(std::span<const NodeId> nodes, std::span<const TensorId> results,
                                                 std::span<const std::uint64_t> revisions) {
  revisions_ = revisions;
  nodes_ = nodes;
  const auto want = [&](std::span<const TensorId> tensors, bool is_wanted) {
    for (const TensorId id : tensors) {
      if (id != kNoTensor && producers_[id] != kNoNode) is_wanted_[producers_[id]] = static_cast<char>(is_wanted);
    }
  };
  for (int position = 0; position < std::ssize(nodes); ++position) {
    positions_[nodes[position]] = position;
    is_wanted_[nodes[position]] = 0;
  }
  want(results, true);
  if (!nodes.empty() && graph_.nodes[nodes.back()].has_side_effects) is_wanted_[nodes.back()] = 1;
  steps_.clear();
  bool is_in_order = true;
  for (auto next = nodes.rbegin(); next != nodes.rend(); ++next) {
    const NodeId id = *next;
    if (is_wanted_[id] == 0) continue;
    if (!is_current(id)) make(id);
    const Made& made = made_[id];
    for (auto step = made.steps.rbegin(); step != made.steps.rend(); ++step) {
      want(step->outputs, false);
      want(step->inputs, true);
      steps_.push_back(&*step);
      is_in_order = is_in_order && step->nodes.back() == id;
    }
  }
  std::ranges::reverse(steps_);
  // A step runs in the place of its last node.
  if (!is_in_order)
    std::ranges::stable_sort(steps_, {}, [&](const Step* step) { return positions_[step->nodes.back()]; });
  return steps_;
}

std::vector<Step> Backend::compile(const Part& part) const {
  const std::unique_ptr<const StepMaker> maker = create(part, Uses(part.graph, part.nodes));
  // No two nodes are twins.
  const std::vector<int> numbers = natural_order(part.graph.node_count());
  Scheduler scheduler(*maker, part.graph, numbers, part.threads);
  std::vector<Step> steps;
  for (const Step* step : scheduler.steps(part.nodes, part.graph.outputs, std::vector<std::uint64_t>(numbers.size())))
    steps.push_back(*step);
  return steps;
}

}  // namespace hone
