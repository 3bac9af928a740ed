#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "ops/schema/node_view.h"

namespace hone {

/// One call of a plan, for the present sizes: a node, or several that a backend fused.
struct Step {
  /// The nodes that it stands for, in order.
  std::vector<NodeId> nodes;
  /// The others between its inputs and its outputs, such as views that it reads through.
  std::vector<NodeId> seen;
  /// What it reads and writes while it runs; weights that it has packed are not among them.
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  /// The output has the first bytes of input 0. If the two are given one address, the step is dropped.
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
  /// If its first node ends a pattern: what profiles call that, and its multiply-adds.
  const char* pattern = nullptr;
  std::int64_t pattern_multiply_adds = 0;
  /// For a step that only queues work on a device: waits for that work, so that a profile can time it.
  std::function<void()> wait;
};

/// What a profile says of a step.
struct StepInfo {
  std::string operators;  ///< "CONV_2D+ADD"
  std::string kernel;
  /// Of its first output.
  std::string output_name;
  Shape output_shape;
  DataType type = DataType::kFloat32;
  std::int64_t multiply_adds = 0;
  double milliseconds = 0;
  /// Whether it is of a called graph. The calling step's time includes its own.
  bool is_called = false;

  static StepInfo of(const Graph& graph, const Step& step, double milliseconds);
};

}  // namespace hone
