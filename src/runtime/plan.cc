#include "runtime/plan.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/pages.h"
#include "graph/topology.h"
#include "ops/registry.h"
#include "passes/fold_constants.h"
#include "runtime/memory_plan.h"

namespace hone {
namespace {

void require_plannable(const Graph& graph, std::span<const NodeId> nodes) {
  require_supported(graph, nodes);
  for (const NodeId id : nodes) {
    for (const TensorId output : graph.nodes[id].outputs) {
      if (graph.tensors[output].size_depends_on_data) {
        fail("{}: the size of its output depends on data, which is not supported", describe_node(graph, id));
      }
    }
    for (const TensorId input : graph.nodes[id].inputs) {
      if (input != kNoTensor && graph.tensors[input].is_variable) {
        fail("{}: variable tensors are not supported", describe_node(graph, id));
      }
    }
  }
}

StepInfo describe_step(const Graph& graph, const Step& step) {
  StepInfo info{.kernel = step.kernel, .outputs = step.outputs};
  if (!step.outputs.empty()) info.type = graph.tensors[step.outputs[0]].type;
  for (const NodeId id : step.nodes) {
    info.operators += (info.operators.empty() ? "" : "+") + op_name(graph.nodes[id]);
    info.multiply_adds += multiply_adds({graph, id});
  }
  return info;
}

/// Lets go of the constants that only packing needed, such as weights that were widened from float16.
void release_unread_constants(Graph& graph, std::span<const Step> steps) {
  std::vector<bool> read(graph.tensors.size());
  for (const TensorId id : graph.outputs) read[id] = true;
  for (const Step& step : steps) {
    for (const TensorId id : step.inputs) {
      if (id != kNoTensor) read[id] = true;
    }
  }
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    if (!read[id]) graph.tensors[id].data = {};
  }
}

}  // namespace

Plan::Plan(const Module& module, const Backend& backend, PlanOptions options)
    : source_(module.source),
      graph_(module.main()),
      weights_(options.weights ? std::move(options.weights) : std::make_shared<WeightCache>()) {
  require(options.threads >= 0 && options.threads <= kMaxThreads, "the number of threads must be 0 to {}, not {}",
          kMaxThreads, options.threads);
  graph_.outputs.insert(graph_.outputs.end(), options.kept.begin(), options.kept.end());
  in_module(module, [&] { build(backend, options.threads == 0 ? available_cores() : options.threads); });
}

void Plan::build(const Backend& backend, int threads) {
  fold_constants(graph_, FoldFor::kRun);
  const std::vector<NodeId> order = execution_order(graph_);
  require_plannable(graph_, order);
  bind(backend.compile({graph_, order, threads, *weights_}), threads);
}

void Plan::bind(std::vector<Step> steps, int threads) {
  const MemoryPlan layout = plan_memory(graph_, steps);
  std::size_t scratch_bytes = 0;
  for (const Step& step : steps)
    scratch_bytes = std::max(scratch_bytes, round_up(step.scratch_bytes, kBufferAlignment));
  arena_bytes_ = layout.size;
  const std::size_t total = arena_bytes_ + std::min(scratch_bytes, kMaxArenaBytes) * threads;
  require(total <= kMaxArenaBytes, "running it needs {} MiB of working memory; the limit is {} MiB", total >> 20,
          kMaxArenaBytes >> 20);
  memory_ = allocate_pages(total);
  for (const std::size_t offset : layout.offsets) {
    addresses_.push_back(offset == MemoryPlan::kNotPlaced ? nullptr : memory_.get() + offset);
  }

  std::vector<int> tasks;
  for (Step& step : steps) {
    infos_.push_back(describe_step(graph_, step));
    Call& call = calls_.emplace_back(Call{.run = std::move(step.run), .node = step.nodes.front()});
    for (const TensorId id : step.inputs) call.inputs.push_back(id == kNoTensor ? nullptr : tensor(id).data());
    for (const TensorId id : step.outputs) call.outputs.push_back(addresses_[id]);
    tasks.push_back(step.is_copy && call.inputs[0] == call.outputs[0] ? 0 : step.tasks);
  }
  release_unread_constants(graph_, steps);

  std::byte* scratch = memory_.get() + arena_bytes_;
  pool_ = std::make_unique<ThreadPool>(threads, tasks, [this, scratch, scratch_bytes](int step, int task, int thread) {
    const Call& call = calls_[step];
    NodeView(graph_, call.node).blame([&] {
      call.run({call.inputs, call.outputs}, task, scratch + thread * scratch_bytes);
    });
  });
}

std::span<std::byte> Plan::input(std::size_t position) {
  const TensorId id = graph_.inputs[position];
  return {addresses_[id], graph_.tensors[id].byte_size()};
}

std::span<const std::byte> Plan::tensor(TensorId id) const {
  const Tensor& found = graph_.tensors[id];
  if (found.is_constant()) return found.data.view();
  if (addresses_[id] == nullptr) fail("{} is not kept by this plan", describe_tensor(graph_, id));
  return {addresses_[id], found.byte_size()};
}

void Plan::run() { run_steps(0, static_cast<int>(calls_.size())); }

void Plan::run_step(int index) { run_steps(index, index + 1); }

void Plan::run_steps(int first, int last) {
  in_context([this] { return source_; }, [&] { pool_->run(first, last); });
}

}  // namespace hone
