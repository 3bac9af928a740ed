// A graph made ready to run at its present shapes: fold, compile, place in memory. A run allocates nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graph/module.h"
#include "runtime/backend.h"
#include "runtime/thread_pool.h"

namespace hone {

/// Far above what real models need. A damaged size is refused here, and not by the system once memory is full.
inline constexpr std::size_t kMaxArenaBytes = std::size_t{8} << 30;

struct PlanOptions {
  /// 0 means one for each available core.
  int threads = 1;
  /// Inner tensors that can be read after a run, as the outputs can.
  std::vector<TensorId> kept;
  /// Shared with other plans of the same module; if null, the plan has its own.
  std::shared_ptr<WeightCache> weights;
};

/// What a profile says of a step.
struct StepInfo {
  std::string operators;  ///< "CONV_2D+ADD"
  std::string kernel;
  std::vector<TensorId> outputs;
  /// Of the data that it computes on.
  DataType type = DataType::kFloat32;
  std::int64_t multiply_adds = 0;
};

class Plan {
 public:
  /// Plans the module's main graph. Errors name the module's file.
  Plan(const Module& module, const Backend& backend, PlanOptions options = {});
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan() = default;

  /// The graph that runs, with the module's tensor numbers. Its outputs are the module's, then the kept tensors.
  const Graph& graph() const { return graph_; }
  const std::vector<StepInfo>& steps() const { return infos_; }
  std::size_t arena_bytes() const { return arena_bytes_; }

  std::span<std::byte> input(std::size_t position);
  /// The bytes of an input, an output or a kept tensor; of any other only right after the step that writes it.
  std::span<const std::byte> tensor(TensorId id) const;

  void run();
  /// Runs one step. Called for each in order, it does what run() does.
  void run_step(int index);

 private:
  struct Call {
    std::function<void(const Operands&, int, std::byte*)> run;
    std::vector<const void*> inputs;
    std::vector<void*> outputs;
    NodeId node;
  };

  void build(const Backend& backend, int threads);
  void bind(std::vector<Step> steps, int threads);
  void run_steps(int first, int last);

  std::string source_;
  Graph graph_;
  std::shared_ptr<WeightCache> weights_;
  std::vector<Call> calls_;
  std::vector<StepInfo> infos_;
  std::size_t arena_bytes_ = 0;
  std::shared_ptr<std::byte> memory_;
  std::vector<std::byte*> addresses_;
  std::unique_ptr<ThreadPool> pool_;
};

}  // namespace hone
