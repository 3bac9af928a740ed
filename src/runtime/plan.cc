#include "runtime/plan.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/platform/denormals.h"
#include "base/platform/pages.h"
#include "base/platform/stopwatch.h"
#include "ops/schema/registry.h"

namespace hone {

StepInfo StepInfo::of(const Graph& graph, const Step& step, double milliseconds) {
  StepInfo info{.kernel = step.kernel, .multiply_adds = step.pattern_multiply_adds, .milliseconds = milliseconds};
  for (const NodeId id : step.nodes) {
    const bool is_pattern = step.pattern != nullptr && info.operators.empty();
    info.operators += (info.operators.empty() ? "" : "+") + (is_pattern ? step.pattern : op_name(graph.nodes[id]));
    if (!is_pattern) info.multiply_adds += hone::multiply_adds({graph, id});
  }
  if (const NodeView last(graph, step.nodes.back()); last.output_count() > 0) {
    info.output_name = last.output().name;
    info.output_shape = last.output().shape;
    info.type = last.output().type;
  }
  return info;
}

void Storage::use(const Graph& sized) {
  graph = &sized;
  values.resize(sized.tensors.size());
  places.resize(sized.tensors.size());
  for (TensorId id = 0; id < sized.tensor_count(); ++id) {
    const Tensor& tensor = sized.tensors[id];
    places[id] = {values[id] != nullptr || tensor.is_constant(), !tensor.is_variable && !tensor.is_constant()};
  }
}

void Plan::place(std::span<const Step* const> steps, std::span<const TensorId> results, Storage& storage,
                 ExecutionContext& context) {
  graph_ = storage.graph;
  tensor_bytes_ = plan_memory(*graph_, steps, storage.places);
  calls_.clear();
  offsets_.clear();
  values_.clear();
  constant_results_.clear();
  scratch_bytes_ = 0;
  is_parallel_ = false;
  arena_ = nullptr;
  std::size_t count = 0;
  for (const Step* step : steps) count += step->inputs.size() + step->outputs.size();
  addresses_.assign(count, nullptr);

  std::size_t next = 0;
  const auto locate = [&](std::span<const TensorId> tensors) {
    for (const TensorId id : tensors) {
      const std::size_t position = next++;
      if (id == kNoTensor) continue;
      const TensorId owner = storage.places[id].is_outside ? id : storage.places[id].owner;
      if (!storage.places[owner].is_outside) {
        offsets_.emplace_back(position, storage.places[owner].offset);
      } else if (const Bytes& data = graph_->tensors[owner].data; data.present()) {
        addresses_[position] = const_cast<std::byte*>(data.data());
      } else {
        values_.emplace_back(position, storage.values[owner].get());
      }
    }
    return std::span(addresses_).subspan(next - tensors.size(), tensors.size());
  };
  for (const Step* step : steps) {
    const Place* copy = step->is_copy ? &storage.places[step->outputs[0]] : nullptr;
    if (copy != nullptr && !copy->is_outside && copy->owner != step->outputs[0]) {
      calls_.push_back({step, {}, 0});
      continue;
    }
    const std::span<void*> inputs = locate(step->inputs);
    calls_.push_back(
        {step, {{const_cast<const void**>(inputs.data()), inputs.size()}, locate(step->outputs)}, step->tasks});
    scratch_bytes_ = std::max(scratch_bytes_, round_up(step->scratch_bytes, kBufferAlignment));
    is_parallel_ = is_parallel_ || step->tasks > 1;
  }
  for (const TensorId id : results) {
    if (graph_->tensors[id].is_constant())
      constant_results_.emplace_back(graph_->tensors[id].data, storage.values[id].get());
  }
  context.reserve_arena(tensor_bytes_ +
                        std::min<std::uint64_t>(scratch_bytes_, kMaxArenaBytes) * context.session.thread_count());
}

void Plan::run_call(const Call& call, ExecutionContext& context) const {
  const auto work = [&](int task, int thread) {
    context.session.check_cancelled();
    flush_denormals(call.step->flushes_denormals);
    call.step->run(call.operands, task, arena_ + tensor_bytes_ + thread * scratch_bytes_);
  };
  in_context([&] { return describe_node(*graph_, call.step->nodes.front()); },
             [&] {
               if (call.tasks == 1) work(0, 0);
               if (call.tasks > 1) context.pool.run(call.tasks, std::cref(work));
             });
}

void Plan::run(ExecutionContext& context) {
  if (std::exchange(arena_, context.arena.get()) != context.arena.get()) {
    for (const auto& [position, offset] : offsets_) addresses_[position] = arena_ + offset;
  }
  for (const auto& [position, value] : values_) addresses_[position] = value->address();
  for (const auto& [data, value] : constant_results_) std::copy_n(data.data(), data.size(), value->address());
  const DenormalScope callers_mode;
  const ThreadPool::Shift shift(is_parallel_ ? &context.pool : nullptr);
  for (const Call& call : calls_) {
    if (!context.profiler) {
      run_call(call, context);
      continue;
    }
    const Stopwatch watch;
    run_call(call, context);
    if (call.step->wait) call.step->wait();
    context.profiler(StepInfo::of(*graph_, *call.step, watch.elapsed()));
  }
}

}  // namespace hone
