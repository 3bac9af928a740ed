// Finds the elementwise nodes that can follow a layer as its epilogue.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/layers/layer.h"
#include "graph/topology.h"

namespace hone::cpu {

/// One or more nodes that take a tensor to another of its width, as one step of an epilogue.
struct Link {
  std::vector<NodeId> nodes;
  TensorId source = kNoTensor;
  /// Empty for a reshape.
  MapKernel kernel;
  /// Of a function of two: the other one, and if there is one, the kernel that takes the two the other way round.
  TensorId operand = kNoTensor;
  MapKernel swapped_kernel;
  /// Whether it takes the place of every reader of the source, which then need not be stored.
  bool follows_writer = false;

  /// Nothing if it cannot be part of an epilogue over that frame, at the graph's present shapes.
  std::optional<Spread> spread_over(const Frame& frame, const Graph& graph) const;
};

/// By their last nodes. `has_layer` says whether a node may have a layer, and so an epilogue.
std::vector<std::unique_ptr<const Link>> find_links(const Graph& graph, std::span<const NodeId> nodes, const Uses& uses,
                                                    const KernelTable& kernels,
                                                    const std::function<bool(NodeId)>& has_layer);

}  // namespace hone::cpu
