// Finds the elementwise nodes that can follow a layer as its epilogue.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/layers/layer.h"
#include "graph/topology.h"

namespace hone::cpu {

/// One or more nodes that take a tensor to another of its shape and width, as one step of an epilogue.
struct Link {
  std::vector<NodeId> nodes;
  EpilogueStep step;
  TensorId operand = kNoTensor;
};

class EpilogueBuilder {
 public:
  /// `positions` gives each node's place in the execution order.
  EpilogueBuilder(const Graph& graph, const Uses& uses, std::span<const int> positions, const KernelTable& kernels)
      : graph_(graph), uses_(uses), positions_(positions), kernels_(kernels) {}

  /// The link that starts with `first` reading `source`, which is seen as `frame`.
  std::optional<Link> link(TensorId source, NodeId first, const Frame& frame) const;

  /// The link that takes the place of every reader of `source`, which then need not be stored.
  std::optional<Link> link_replacing(TensorId source, const Frame& frame) const;

 private:
  std::optional<Link> unary_float_link(TensorId source, const NodeView& node) const;
  std::optional<Link> binary_link(TensorId source, const NodeView& node, const Frame& frame) const;

  const Graph& graph_;
  const Uses& uses_;
  std::span<const int> positions_;
  const KernelTable& kernels_;
};

}  // namespace hone::cpu
