// One graph of a module, ready to run for given input shapes.
//
// Constants and shape arithmetic are folded. The nodes that remain are cut, in execution order, into stages: each
// longest run of ordinary nodes is one plan, and a node that no plan can hold is a stage by itself.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "graph/file_watch.h"
#include "ops/schema/shape_rule.h"
#include "runtime/session.h"
#include "runtime/stage.h"

namespace hone {

struct ProgramOptions {
  int graph = 0;
  /// One for each input; if there are none, the module's.
  Shapes input_shapes;
  /// Inner tensors that can be read after a run, as the outputs can.
  std::vector<TensorId> kept;
  /// In the place of the graph's own outputs, if there are any.
  std::vector<TensorId> outputs;
  /// By a node of another program, which has checked the operators and names the file in errors.
  bool is_called = false;
};

class Program {
 public:
  explicit Program(Session session, const ProgramOptions& options = {});
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() = default;

  /// With the module's tensor numbers. Its outputs are the module's, then the kept tensors.
  const Graph& graph() const { return graph_; }
  /// Of all tensors that are not constants, without the called graphs'.
  std::size_t arena_bytes() const;

  /// Of the nodes that have been prepared, with those of the graphs that it has called.
  std::vector<NodePlacement> placement() const;

  Value& input(std::size_t position) { return values_.get(graph_.inputs[position]); }
  const Value& output(std::size_t position) const { return *values_.find(graph_.outputs[position]); }
  /// Null unless the tensor is an input, an output, kept, or state.
  Value* find(TensorId id);

  void run();
  /// Runs, and times each step.
  std::vector<StepInfo> profile();
  /// Zeroes the variable tensors if the session's memory has been reset since they last were.
  void follow_reset();

 private:
  void prepare(const ProgramOptions& options);
  void make_stages();
  void share_variables();
  template <class Body>
  void locate_errors(const Body& body) const;

  Session session_;
  FileWatch files_;
  int index_;
  bool is_called_;
  Graph graph_;
  Values values_;
  std::vector<bool> is_readable_;
  std::vector<TensorId> variables_;
  std::uint64_t seen_resets_;
  std::vector<std::unique_ptr<ProgramStage>> stages_;
};

}  // namespace hone
