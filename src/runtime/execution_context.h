#pragma once

#include <functional>
#include <map>
#include <memory>

#include "runtime/session.h"
#include "runtime/thread_pool.h"

namespace hone {

/// What one engine's segments, branches and loops share. They run one at a time, and hand one another only Values, so
/// each has the whole arena.
struct ExecutionContext {
  explicit ExecutionContext(Session from);

  /// The arena only grows. If it does, it moves, and its contents are lost.
  void reserve_arena(std::uint64_t bytes);

  /// All calls of a graph share its variable tensors.
  const std::shared_ptr<Value>& variable_tensor(int graph, TensorId id);

  Session session;
  ThreadPool pool;
  std::shared_ptr<std::byte> arena;
  std::uint64_t arena_capacity = 0;
  /// By the calling node, and the graph's position in called_graphs().
  std::map<std::pair<Origin, int>, std::shared_ptr<Program>> called;
  /// By graph and tensor.
  std::map<std::pair<int, TensorId>, std::shared_ptr<Value>> variable_tensors;
  /// While it is set, each step is timed.
  std::function<void(StepInfo)> profiler;
  int call_depth = 0;
  /// The called graphs that the reshape under way has worked out.
  int inferred_calls = 0;
};

}  // namespace hone
