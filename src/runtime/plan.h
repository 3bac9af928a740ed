// Steps with their places in memory, for the present sizes. A run allocates nothing.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "runtime/execution_context.h"
#include "runtime/memory_plan.h"

namespace hone {

/// A graph with, by tensor, its Value if it has one, and its place.
struct Storage {
  const Graph* graph = nullptr;
  std::vector<std::shared_ptr<Value>> values;
  std::vector<Place> places;

  /// Starts the places of a graph whose values are set.
  void use(const Graph& sized);
};

class Plan {
 public:
  /// The steps and the storage must hold until the next call. Those of `results` that are constants are copied to their
  /// values by each run.
  void place(std::span<const Step* const> steps, std::span<const TensorId> results, Storage& storage,
             ExecutionContext& context);

  std::size_t arena_bytes() const { return tensor_bytes_; }

  void run(ExecutionContext& context);

 private:
  struct Call {
    const Step* step;
    Operands operands;
    /// None for a copy whose output borrows the bytes.
    int tasks;
  };

  void run_call(const Call& call, ExecutionContext& context) const;

  const Graph* graph_ = nullptr;
  std::vector<Call> calls_;
  /// The operands of all calls. Those in the arena and in values, which can move, are set from the lists below.
  std::vector<void*> addresses_;
  std::vector<std::pair<std::size_t, std::size_t>> offsets_;
  std::vector<std::pair<std::size_t, const Value*>> values_;
  std::vector<std::pair<Bytes, const Value*>> constant_results_;
  std::byte* arena_ = nullptr;
  std::size_t tensor_bytes_ = 0;
  /// For each thread.
  std::size_t scratch_bytes_ = 0;
  bool is_parallel_ = false;
};

}  // namespace hone
