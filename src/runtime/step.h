#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "ops/schema/node_view.h"

namespace hone {

/// One call of a plan: a node, or several that a backend fused.
struct Step {
  /// The nodes that it stands for, in order.
  std::vector<NodeId> nodes;
  /// What it reads and writes while it runs; weights that it has packed are not among them.
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  /// The output has the bytes of input 0. If the two are given one address, the step is dropped.
  bool is_copy = false;
  /// Whether the host takes denormal floats for zeros while it runs.
  bool flushes_denormals = false;
  /// The work comes in this many independent tasks, which any threads may run at once.
  int tasks = 1;
  /// Working memory that each task gets for itself, with no promise about what it holds.
  std::size_t scratch_bytes = 0;
  std::function<void(const Operands& io, int task, std::byte* scratch)> run;
  /// Which code does the work, for profiles: "gemm", "reference".
  std::string kernel;
  /// For a step that only queues work on a device: waits for that work, so that a profile can time it.
  std::function<void()> wait;
};

}  // namespace hone
