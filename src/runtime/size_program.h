// Dynamic shapes: all that a reshape works out before it picks kernels and places tensors.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ops/schema/infer_shapes.h"
#include "runtime/compiled_model.h"
#include "runtime/twins.h"

namespace hone {

/// Keeps an engine's copy of a compiled graph at the present sizes: its tensors have their shapes, and the results of
/// shape arithmetic are constants. Only the nodes whose inputs have changed are worked out again.
class SizeProgram {
 public:
  /// The arguments must outlive it.
  SizeProgram(const CompiledGraph& compiled, Graph& sized, HostedRule hosted);
  SizeProgram(const SizeProgram&) = delete;
  SizeProgram& operator=(const SizeProgram&) = delete;
  ~SizeProgram() = default;

  void set_shape(TensorId id, const Shape& shape) { inference_.set_shape(id, shape); }
  /// Makes the tensor a constant, or with bytes that are not present, none. Returns whether that is a change.
  bool set_value(TensorId id, const Bytes& value);
  void invalidate(NodeId id) { nodes_[id].is_stale = true; }

  /// `nodes` are in execution order. Returns whether any was worked out again.
  bool update(std::span<const NodeId> nodes);

  /// Whether its shapes are known, and all values that they or its kernel depend on.
  bool is_settled(NodeId id) const { return nodes_[id].is_settled; }
  bool asks_for(NodeId id, TensorId input) const;
  /// By node. One changes whenever the node is worked out for other inputs, and two are equal only for twins whose
  /// inputs have the same shapes and size values.
  std::span<const std::uint64_t> revisions() const { return revisions_; }

 private:
  struct NodeState {
    bool is_stale = true;
    bool is_settled = false;
    unsigned asked_inputs = 0;
  };

  void work_out(NodeId id);
  bool copy_from_twin(NodeId id);
  void mark_readers(TensorId id);

  const CompiledGraph& compiled_;
  Graph& graph_;
  ShapeInference inference_;
  std::vector<NodeState> nodes_;
  std::vector<std::uint64_t> revisions_;
  std::uint64_t last_revision_ = 0;
  Models models_;
};

}  // namespace hone
