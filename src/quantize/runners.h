// Running one graph of a module on the cpu backend, from a fresh state, on samples of any shape. Random operators draw
// the same numbers in every runner.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "quantize/samples.h"
#include "quantize/thin_attention.h"
#include "runtime/program.h"

namespace hone {

inline std::span<const float> floats_of(const Value& value) {
  return {reinterpret_cast<const float*>(value.bytes().data()), value.bytes().size() / sizeof(float)};
}

/// Gives the outputs.
class AnswerRunner {
 public:
  AnswerRunner(Module module, int graph, int threads);

  /// Floats are quantised for the inputs that need it, and quantised outputs come back as floats.
  std::vector<Tensor> run(const Sample& sample);

 private:
  Session session_;
  int graph_;
  Shapes shapes_;
  std::optional<Program> program_;
};

/// Shows all that a float graph computes, and all floats of the graphs that it calls.
class Tracer {
 public:
  /// Is called after each run of a graph, with the function that finds a tensor's value or its stand-in, or else null.
  using Viewer = std::function<void(int graph, const std::function<const Value*(TensorId)>& find)>;

  /// The module must outlive it.
  Tracer(const Module& module, int graph, int threads, Viewer view = {});

  void run(const Sample& sample);

  /// These are of the last run. The graph has the module's numbers, and after them the nodes of the stand-ins.
  const Graph& graph() const { return session_.module->graphs[graph_]; }
  const std::map<TensorId, StandIn>& stand_ins() const { return stand_ins_; }
  /// The nodes whose results are kept, in execution order.
  const std::vector<NodeId>& order() const { return order_; }
  /// Null for a constant, and for a tensor that has a stand-in in its place.
  const Value* value(TensorId id) { return program_->find(id); }

 private:
  void resize();

  const Module& module_;
  int graph_;
  Viewer view_;
  Session session_;
  Shapes shapes_;
  std::map<TensorId, StandIn> stand_ins_;
  std::vector<NodeId> order_;
  std::optional<Program> program_;
};

/// Gives each random node that has no seed the same one.
void seed_random_nodes(Module& module);

}  // namespace hone
