// The core of the optimiser: one sweep over a graph in execution order, which offers each node to the rules.
//
// A rule looks only backwards, from a node to its producers, and those have had their turn. So chains collapse in one
// sweep, and an edit needs to know only how often a tensor is read, never by whom: each costs constant time.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "ops/schema/node_view.h"
#include "passes/builder/emitter.h"

namespace hone {

class Rewriter {
 public:
  using Rule = std::function<bool(const NodeView&)>;
  /// Computes a node's outputs anew. Building invalidates references to the graph's nodes and tensors.
  using Builder = std::function<build::Terms(build::Emitter&)>;

  /// Besides the graph's inputs and outputs, the tensors in `kept` keep their numbers, names and values.
  Rewriter(Graph& graph, std::span<const TensorId> kept);

  /// Offers each supported node to `rule` until that returns false or the node is gone, and likewise the nodes that the
  /// rule makes. Returns the number of rewrites, which is at most a fixed multiple of the number of nodes.
  int sweep(const Rule& rule);
  /// Offers each node once, even one that Hone does not know or that has state, and no new one.
  int sweep_all(const Rule& rule);

  const Graph& graph() const { return graph_; }
  /// The supported node that writes the tensor.
  std::optional<NodeView> producer(TensorId tensor) const;
  std::optional<NodeView> producer(TensorId tensor, Op op) const;
  /// The same, unless the tensor is shared.
  std::optional<NodeView> own_producer(TensorId tensor) const;
  std::optional<NodeView> own_producer(TensorId tensor, Op op) const;
  /// Being kept counts as one read.
  int reads(TensorId tensor) const { return states_[tensor].reads; }
  bool is_shared(TensorId tensor) const { return reads(tensor) > 1; }
  /// Whether elementwise steps lead from the tensor to a rounding or a comparison, for which the last bit counts.
  bool is_rounded(TensorId tensor) const { return states_[tensor].is_rounded; }

  /// For changing the options; the wiring is changed by the calls below.
  Node& edit(const NodeView& node) { return graph_.nodes[node.id()]; }
  /// Invalidates references to tensors.
  TensorId add_constant(Tensor tensor);
  /// `index` may be one past the last input. What nothing reads any more is removed.
  void set_input(const NodeView& node, int index, TensorId tensor);
  /// Makes it another node with the same outputs. Returns true.
  bool become(const NodeView& node, Op op, std::vector<TensorId> inputs, Options options = {});
  /// Removes `consumer`, the only reader of `producer`, which then writes its output.
  void absorb(const NodeView& producer, const NodeView& consumer);
  /// Removes a node whose outputs equal earlier tensors. Declines if two equal ones have names that must stay.
  bool replace(const NodeView& node, const std::vector<TensorId>& values);
  /// Replaces a node with what `builder` makes. A loop needs `module`; see Emitter.
  void rebuild(const NodeView& node, const Builder& builder, Module* module = nullptr);
  /// The same for one output. Declines if the builder gives an absent term, or asks for a node that cannot be.
  bool try_rebuild(const NodeView& node, const std::function<build::Term(build::Emitter&)>& builder);

 private:
  struct State {
    NodeId producer = kNoNode;
    /// What is to be read in its place. Nodes learn of it when they are next looked at.
    TensorId replacement = kNoTensor;
    int reads = 0;
    bool is_kept = false;
    bool is_rounded = false;
  };

  void mark_rounded();
  bool is_supported(NodeId id) const;
  TensorId resolve(TensorId id) const;
  NodeView refreshed(NodeId id) const;
  void finish_sweep();
  bool can_rename(TensorId id) const;
  void redirect(TensorId from, TensorId to);
  void adopt(const NodeView& node, NodeId first_new_node, const std::vector<TensorId>& values);
  void hand_over(const NodeView& node, const std::vector<TensorId>& values, TensorId first_new);
  void release(std::vector<TensorId> tensors);

  Graph& graph_;
  std::vector<NodeId> order_;
  mutable std::vector<State> states_;
};

}  // namespace hone
