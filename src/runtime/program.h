// One graph of a compiled model in one execution context: its present sizes, its values, and a plan for each segment.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "graph/file_watch.h"
#include "runtime/hosted.h"
#include "runtime/partitions.h"
#include "runtime/plan.h"
#include "runtime/scheduler.h"
#include "runtime/size_program.h"

namespace hone {

struct ProgramOptions {
  int graph = 0;
  /// One for each input; if there are none, the module's.
  Shapes input_shapes;
  /// As in GraphRequest.
  std::vector<TensorId> kept;
  std::vector<std::pair<int, int>> state;
  /// Whether another runtime has the rest of the model, so that a device is not the obvious place for all of it.
  bool is_part = false;
};

class Program {
 public:
  /// With an execution context of its own, ready to run.
  explicit Program(Session session, const ProgramOptions& options = {});
  /// A called graph. Its sizes are inferred, and its segments are prepared as they first run.
  Program(ExecutionContext& context, GraphRequest request, const Shapes& shapes);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() = default;

  /// Makes it ready for other input shapes, with its variable tensors cleared and no buffer bound. If that fails, it
  /// stays as it was.
  void reshape(const Shapes& shapes);
  /// The two halves of a reshape, for a called graph.
  void infer(const Shapes& shapes);
  void size_buffers();
  bool has_buffers() const { return has_buffers_; }

  /// As compiled, at the present sizes. Its outputs are the module's, then the kept tensors.
  const Graph& graph() const { return graph_; }
  /// The module's graph, with the shape of every tensor inferred.
  Graph unfused_graph() const;
  /// Whether some sizes depend on data.
  bool varies() const;
  /// Of all tensors that are not constants, without the called graphs'.
  std::size_t arena_bytes() const;
  /// Of the nodes that have been prepared, with those of the graphs that it has called.
  std::vector<NodePlacement> placement() const;

  Value& input(std::size_t position) { return *storage_.values[graph_.inputs[position]]; }
  bool reads_input(std::size_t position) const;
  const Value& output(std::size_t position) const { return *storage_.values[graph_.outputs[position]]; }
  /// Null unless the tensor is an input, an output, kept, or a variable tensor.
  Value* find(TensorId id) { return is_readable_[id] ? storage_.values[id].get() : nullptr; }

  void run();
  /// Runs, and tells of each step.
  void profile(const std::function<void(const StepInfo&)>& hear);
  /// Clears the variable tensors if the session's memory has been reset since they last were.
  void follow_reset();

 private:
  /// Fails if a mapped file has been written to, and otherwise stores the weights that were packed.
  void sync_files() const;
  /// What a segment has at the present sizes.
  struct Prepared {
    /// Whether a size in it is known only once the segments before it have run.
    bool varies = false;
    bool is_stale = true;
    bool was_prepared = false;
    HostedAction action;
    Plan plan;
    /// For a list of backends: the segment in a graph of its own.
    Partitions partitions;
    Storage storage;
  };

  void adopt(std::shared_ptr<const CompiledGraph> compiled);
  void make_values();
  void prepare(const Segment& segment, Prepared& prepared);
  void share_out(const Segment& segment, std::span<const NodeId> nodes, Prepared& prepared);
  void resolve_sizes(const Segment& segment, Prepared& prepared);
  void show_value(TensorId id, const Bytes& value);
  void run_hosted(const Segment& segment, const Prepared& prepared);
  void follow_state();
  void advance_state();
  void clear_variable_tensors();
  template <class Body>
  void locate_errors(const Body& body) const;

  std::unique_ptr<ExecutionContext> own_context_;
  ExecutionContext& context_;
  FileWatch files_;
  GraphRequest request_;
  bool is_whole_model_ = false;
  std::uint64_t seen_resets_ = 0;
  /// Of the inputs, when they were last inferred.
  Shapes shapes_;
  bool has_buffers_ = false;

  std::shared_ptr<const CompiledGraph> compiled_;
  Graph graph_;
  Storage storage_;
  std::vector<bool> is_readable_;
  /// The tensors whose Values are their own, and whether each is state.
  std::vector<std::pair<TensorId, bool>> buffers_;
  /// For state whose output is another input, which must be read before it is written.
  std::vector<Value> spares_;
  std::optional<SizeProgram> sizes_;
  std::optional<Scheduler> scheduler_;
  std::vector<Prepared> prepared_;
};

}  // namespace hone
