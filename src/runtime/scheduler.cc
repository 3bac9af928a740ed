#include "runtime/scheduler.h"

#include <algorithm>

#include "runtime/memory_plan.h"

namespace hone {

Scheduler::Scheduler(const StepMaker& maker, Graph& sized, int threads)
    : maker_(maker),
      graph_(sized),
      threads_(threads),
      made_(sized.nodes.size()),
      positions_(sized.nodes.size()),
      is_wanted_(sized.nodes.size()),
      producers_(find_producers(sized)) {}

const std::vector<const Step*>& Scheduler::steps(std::span<const NodeId> nodes, std::span<const TensorId> results,
                                                 std::span<const std::uint64_t> revisions, std::uint64_t now) {
  const auto want = [&](std::span<const TensorId> tensors, bool is_wanted) {
    for (const TensorId id : tensors) {
      if (id != kNoTensor && producers_[id] != kNoNode) is_wanted_[producers_[id]] = static_cast<char>(is_wanted);
    }
  };
  for (const NodeId id : nodes) is_wanted_[id] = 0;
  want(results, true);
  if (!nodes.empty() && graph_.nodes[nodes.back()].has_side_effects) is_wanted_[nodes.back()] = 1;
  steps_.clear();
  bool is_in_order = true;
  for (int position = static_cast<int>(nodes.size()) - 1; position >= 0; --position) {
    const NodeId id = nodes[position];
    positions_[id] = position;
    if (is_wanted_[id] == 0) continue;
    Made& made = made_[id];
    const auto is_newer = [&](NodeId node) { return revisions[node] > made.revision; };
    const auto is_stale = [&](const Step& step) {
      return std::ranges::any_of(step.nodes, is_newer) || std::ranges::any_of(step.seen, is_newer);
    };
    if (made.steps.empty() || is_newer(id) || std::ranges::any_of(made.steps, is_stale)) {
      // Preparing a node may take memory in proportion to its tensors, so this cannot wait for the memory plan.
      check_operands_fit({graph_, id});
      made = {now, maker_.steps_for(graph_, id, threads_)};
    }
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
  Scheduler scheduler(*maker, part.graph, part.threads);
  std::vector<Step> steps;
  for (const Step* step :
       scheduler.steps(part.nodes, part.graph.outputs, std::vector<std::uint64_t>(part.graph.nodes.size()), 0))
    steps.push_back(*step);
  return steps;
}

}  // namespace hone
