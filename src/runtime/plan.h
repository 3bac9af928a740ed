// A graph of known shapes made ready to run: its steps, placed in memory. A run allocates nothing.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "runtime/compile.h"
#include "runtime/memory_plan.h"
#include "runtime/stage.h"
#include "runtime/thread_pool.h"

namespace hone {

/// Far above what real models need. A damaged size is refused here, and not by the system once memory is full.
inline constexpr std::uint64_t kMaxArenaBytes = std::uint64_t{8} << 30;

/// Fails past kMaxArenaBytes, or past what the process can address.
void check_working_memory(std::uint64_t bytes);

class Plan {
 public:
  /// `session` must outlive the plan.
  Plan(CompiledGraph compiled, const Session& session);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan() = default;

  const Graph& graph() const { return graph_; }
  const std::vector<NodePlacement>& placement() const { return placement_; }
  std::size_t arena_bytes() const { return layout_.size; }

  /// Gives the addresses of the graph's inputs and then its outputs, which are not in the arena. Needed before a run.
  void bind(std::span<std::byte* const> addresses);

  void run();
  void profile(std::vector<StepInfo>& steps);

 private:
  struct Call {
    Step step;
    std::vector<const void*> inputs;
    std::vector<void*> outputs;
  };

  void write_constant_outputs() const;

  Graph graph_;
  std::vector<NodePlacement> placement_;
  MemoryPlan layout_;
  std::vector<Call> calls_;
  std::vector<std::pair<Bytes, std::byte*>> constant_outputs_;
  std::shared_ptr<std::byte> memory_;
  std::unique_ptr<ThreadPool> pool_;
};

}  // namespace hone
