#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/platform/processor.h"
#include "graph/module.h"
#include "hone/custom_operator.h"
#include "ops/schema/stream_position.h"
#include "runtime/backend_list.h"
#include "runtime/value.h"

namespace hone {

/// What a model remembers between runs, and its signatures share.
struct Memory {
  /// By container and name. A variable holds a RESOURCE until it is first assigned.
  std::map<std::pair<std::string, std::string>, Value> variables;
  /// How far each random operator has got, whatever its shapes were.
  std::map<Origin, StreamPosition> streams;
  /// The graphs that CALL_ONCE has run.
  std::set<int> initialized;
  /// Each program clears its variable tensors when it sees a new count.
  std::uint64_t resets = 0;

  static Value unassigned() { return Value(DataType::kResource); }

  void reset() {
    for (auto& entry : variables) entry.second = unassigned();
    initialized.clear();
    ++resets;
  }
};

/// Thrown out of a run that was cancelled. It is no Error, so that nothing adds a node's name to it.
struct Interruption : std::exception {};

class CompiledModel;
class Program;

std::shared_ptr<CompiledModel> make_compiled_model();

/// Keeps some tensors of each graph, and shows them after each of its runs, be it called or not.
struct Watch {
  std::vector<std::vector<TensorId>> tensors;
  std::function<void(int graph, Program&)> see;
};

/// A module, and how to run it.
struct Session {
  std::shared_ptr<const Module> module;
  BackendList backends;
  /// 0 means one for each available core.
  int threads = 1;
  std::shared_ptr<WeightCache> weights = std::make_shared<WeightCache>();
  /// Like the weights, it belongs to the module.
  std::shared_ptr<CompiledModel> compiled = make_compiled_model();
  std::shared_ptr<Memory> memory = std::make_shared<Memory>();
  std::vector<CustomOperator> custom_operators;
  /// Whether float products may round their operands to 16 bits.
  bool may_round = false;
  /// Any thread may set it, to end the run that is under way.
  std::shared_ptr<std::atomic<bool>> cancelled = std::make_shared<std::atomic<bool>>(false);

  std::shared_ptr<const Watch> watch;

  /// For a module that the caller keeps alive.
  static Session of(const Module& module, BackendList backends, int threads = 1) {
    return {{std::shared_ptr<void>(), &module}, std::move(backends), threads};
  }
  static Session of(const Module& module, const Backend& backend, int threads = 1) {
    return of(module, {.entries = {{"host", &backend}}}, threads);
  }

  int thread_count() const { return threads == 0 ? available_cores() : threads; }

  /// Nodes of `graph`, which was made from the module's graph `origin`, for a backend to compile.
  Part part(int origin, Graph& graph, std::span<const NodeId> nodes, int part_threads) const;

  /// Null unless the application has registered the node's operator.
  const CustomOperator* find_custom_operator(const Node& node) const;

  void check_cancelled() const {
    if (cancelled->load(std::memory_order_relaxed)) throw Interruption();
  }
};

}  // namespace hone
