#pragma once

#include <span>
#include <string>
#include <vector>

#include "graph/grouping.h"
#include "graph/topology.h"
#include "runtime/backend_list.h"

namespace hone {

/// Gives each node to the first backend that takes it, and remembers why the earlier ones did not.
/// A partition's kind is its backend's position in the list. Calls fail, naming the nodes, when some have nowhere to
/// go.
class Partitioner {
 public:
  /// `order` is of nodes that a Part may hold. The arguments must outlive the partitioner.
  Partitioner(const Graph& graph, std::span<const NodeId> order, const BackendList& backends);

  /// In the order of running. Work that is not worth its way to a device stays away from it, unless it is pinned there
  /// or no other backend takes it, or `is_whole_model` and the device takes every node.
  std::vector<NodeGroup> partition(bool is_whole_model);

  /// Moves nodes on from their present backend.
  void refuse(std::span<const NodeId> nodes, const std::string& reason);

  std::vector<NodePlacement> placement(std::span<const NodeGroup> partitions) const;

 private:
  struct Offer {
    int pin = -1;
    /// One for each backend before that of the node.
    std::vector<NodePlacement::Refusal> refusals;
  };

  std::optional<std::string> refusal(NodeId id, int backend) const;
  void offer(std::span<const NodeId> nodes);
  bool can_move_on(NodeId id) const;
  /// Whether it moved any.
  bool move_on_if_small(const NodeGroup& partition, const Handover& handover, const Uses& uses);

  const Graph& graph_;
  std::span<const NodeId> order_;
  const BackendList& backends_;
  /// Both by node.
  std::vector<Offer> offers_;
  std::vector<int> kinds_;
};

}  // namespace hone
