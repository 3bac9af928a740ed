#include "runtime/plan.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/platform/denormals.h"
#include "base/platform/pages.h"
#include "base/platform/stopwatch.h"

namespace hone {
namespace {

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

void check_working_memory(std::uint64_t bytes) {
  require(addressable(bytes) <= kMaxArenaBytes, "running it needs {} MiB of working memory; the limit is {} MiB",
          bytes >> 20, kMaxArenaBytes >> 20);
}

Plan::Plan(CompiledGraph compiled, const Session& session)
    : graph_(std::move(compiled.graph)), placement_(std::move(compiled.placement)) {
  const int threads = session.thread_count();
  std::vector<Step>& steps = compiled.steps;
  layout_ = plan_memory(graph_, steps);
  release_unread_constants(graph_, steps);

  std::size_t scratch_bytes = 0;
  std::vector<int> tasks;
  for (Step& step : steps) {
    scratch_bytes = std::max(scratch_bytes, round_up(step.scratch_bytes, kBufferAlignment));
    const bool is_dropped = step.is_copy && layout_.owners[step.outputs[0]] != step.outputs[0];
    tasks.push_back(is_dropped ? 0 : step.tasks);
    calls_.push_back({std::move(step)});
  }
  const std::uint64_t total = layout_.size + std::min<std::uint64_t>(scratch_bytes, kMaxArenaBytes) * threads;
  check_working_memory(total);
  memory_ = allocate_pages(total);

  std::byte* scratch = memory_.get() + layout_.size;
  pool_ = std::make_unique<ThreadPool>(
      threads, tasks, [this, &session, scratch, scratch_bytes](int index, int task, int thread) {
        session.check_cancelled();
        const Call& call = calls_[index];
        flush_denormals(call.step.flushes_denormals);
        NodeView(graph_, call.step.nodes.front()).blame([&] {
          call.step.run({call.inputs, call.outputs}, task, scratch + thread * scratch_bytes);
        });
      });
}

void Plan::bind(std::span<std::byte* const> addresses) {
  std::vector<std::byte*> outside(graph_.tensors.size());
  auto next = addresses.begin();
  for (const TensorId id : graph_.inputs) outside[id] = *next++;
  constant_outputs_.clear();
  for (const TensorId id : graph_.outputs) {
    outside[id] = *next++;
    if (graph_.tensors[id].is_constant()) constant_outputs_.emplace_back(graph_.tensors[id].data, outside[id]);
  }

  const auto address = [&](TensorId id) {
    const TensorId owner = layout_.owners[id];
    return layout_.offsets[owner] == MemoryPlan::kNotPlaced ? outside[owner] : memory_.get() + layout_.offsets[owner];
  };
  for (Call& call : calls_) {
    call.inputs.clear();
    call.outputs.clear();
    for (const TensorId id : call.step.inputs) {
      if (id == kNoTensor) {
        call.inputs.push_back(nullptr);
      } else {
        call.inputs.push_back(graph_.tensors[id].is_constant() ? graph_.tensors[id].data.data() : address(id));
      }
    }
    for (const TensorId id : call.step.outputs) call.outputs.push_back(address(id));
  }
}

void Plan::write_constant_outputs() const {
  for (const auto& [data, target] : constant_outputs_) std::copy_n(data.data(), data.size(), target);
}

void Plan::run() {
  const DenormalScope callers_mode;
  write_constant_outputs();
  pool_->run(0, static_cast<int>(calls_.size()));
}

void Plan::profile(std::vector<StepInfo>& steps) {
  const DenormalScope callers_mode;
  write_constant_outputs();
  std::vector<double> times(calls_.size());
  for (int index = 0; index < std::ssize(calls_); ++index) {
    const Stopwatch watch;
    pool_->run(index, index + 1);
    if (calls_[index].step.wait) calls_[index].step.wait();
    times[index] = watch.elapsed();
  }
  for (std::size_t index = 0; index < calls_.size(); ++index) {
    steps.emplace_back(StepInfo::of(graph_, calls_[index].step.nodes, calls_[index].step.kernel)).milliseconds =
        times[index];
  }
}

}  // namespace hone
