// The core of the optimiser: one sweep over a graph in execution order, which offers each node to the rules.
//
// A rule looks only backwards, from a node to its producers, and those have had their turn. So chains collapse in one
// sweep, and an edit needs to know only how often a tensor is read, never by whom: each costs constant time.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "ops/node_view.h"

namespace hone {

class Rewriter {
 public:
  /// Besides the graph's inputs and outputs, the tensors in `kept` keep their numbers, names and values.
  Rewriter(Graph& graph, std::span<const TensorId> kept);

  /// Offers each supported node to `rewrite` until that returns false or the node is gone. Returns the number of
  /// rewrites. A rewrite must remove a node or move an input to an earlier one, so that the sweep ends.
  int sweep(const std::function<bool(const NodeView&)>& rewrite);

  /// The supported node that writes the tensor.
  std::optional<NodeView> producer(TensorId tensor) const;
  /// Whether more than one operand, or the caller, needs the tensor.
  bool is_shared(TensorId tensor) const { return reads_[tensor] > 1; }

  /// For changing the operator and options; the wiring is changed by the calls below.
  Node& edit(const NodeView& node) { return graph_.nodes[node.id()]; }
  /// Invalidates references to tensors.
  TensorId add_constant(Tensor tensor);
  /// `index` may be one past the last input. What nothing reads any more is removed.
  void set_input(const NodeView& node, int index, TensorId tensor);
  /// Removes `consumer`, the only reader of `producer`, which then writes its output.
  void absorb(const NodeView& producer, const NodeView& consumer);
  /// Removes a node whose output equals its input 0. Declines if both have names that must stay.
  bool bypass(const NodeView& node);

 private:
  bool is_supported(NodeId id) const;
  void erase(NodeId id);
  void release(std::vector<TensorId> tensors);

  Graph& graph_;
  std::vector<NodeId> order_;
  std::vector<NodeId> producers_;
  /// Being kept counts as one read.
  std::vector<int> reads_;
  std::vector<bool> kept_;
  /// What the nodes still to come must read in the place of a tensor whose node was bypassed.
  std::vector<TensorId> replacements_;
};

}  // namespace hone
