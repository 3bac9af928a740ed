// A program is a list of stages. Most models are one stage: a plan.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graph/extract.h"
#include "runtime/session.h"

namespace hone {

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

  static StepInfo of(const Graph& graph, std::span<const NodeId> nodes, std::string kernel);
};

class ProgramStage {
 public:
  ProgramStage() = default;
  ProgramStage(const ProgramStage&) = delete;
  ProgramStage& operator=(const ProgramStage&) = delete;
  virtual ~ProgramStage() = default;

  virtual void run() = 0;
  /// Does what run() does, and appends a timed entry for each step.
  virtual void profile(std::vector<StepInfo>& steps) = 0;
  /// Appends the nodes that it has prepared.
  virtual void place(std::vector<NodePlacement>& nodes) const = 0;
  virtual std::size_t arena_bytes() const { return 0; }
};

/// Numbers the partitions of `more` on from those of `nodes`.
void append_placement(std::vector<NodePlacement>& nodes, std::vector<NodePlacement> more);

/// A program's values, by tensor. Only those that stages have asked for exist.
class Values {
 public:
  explicit Values(const Graph& graph) : graph_(graph), values_(graph.tensors.size()) {}

  Value& get(TensorId id) {
    if (!values_[id]) values_[id] = std::make_unique<Value>(graph_.tensors[id]);
    return *values_[id];
  }
  const Value* find(TensorId id) const { return values_[id].get(); }

 private:
  const Graph& graph_;
  std::vector<std::unique_ptr<Value>> values_;
};

/// Nodes whose shapes follow from those of their inputs, compiled by the backends; again whenever those change.
/// Of what they write, the tensors that `leaves` marks go to `values`.
std::unique_ptr<ProgramStage> planned_stage(const Session& session, Extract part, const std::vector<bool>& leaves,
                                            Values& values, bool is_whole_model);

/// A hosted or custom node, or one that is PreparedWhenRun. `graph` must outlive the stage.
std::unique_ptr<ProgramStage> node_stage(const Session& session, const NodeView& node, Values& values);

/// Null unless the application has registered the node's operator.
const CustomOperator* find_custom_operator(const Session& session, const Node& node);

/// The call that asks a custom operator for its shapes.
CustomCall custom_call(const NodeView& node);

}  // namespace hone
