#include "runtime/partitioner.h"

#include <algorithm>
#include <unordered_set>

#include "base/text.h"
#include "ops/schema/registry.h"

namespace hone {
namespace {

/// About one core of a phone. Only the order of magnitude matters.
constexpr double kHostMultiplyAddsPerMicrosecond = 20'000;
constexpr double kHostBytesPerMicrosecond = 10'000;
constexpr std::size_t kMostNamedNodes = 20;

/// All that a device could save.
double host_microseconds(const NodeView& node) {
  if (has_trait(node, kReshape)) return 0;
  double bytes = 0;
  for (const auto* list : {&node.node().inputs, &node.node().outputs}) {
    for (const TensorId id : *list)
      bytes += id == kNoTensor ? 0 : static_cast<double>(node.graph().tensors[id].byte_size());
  }
  return static_cast<double>(multiply_adds(node)) / kHostMultiplyAddsPerMicrosecond + bytes / kHostBytesPerMicrosecond;
}

/// Nodes of a partition that hang together, with the bytes that must be copied for them.
struct Island {
  std::vector<NodeId> nodes;
  double copied_bytes = 0;
};

std::vector<Island> find_islands(const Graph& graph, const Uses& uses, std::span<const NodeId> partition) {
  const std::unordered_set<NodeId> members(partition.begin(), partition.end());
  std::unordered_set<NodeId> seen_nodes;
  std::unordered_set<TensorId> seen_tensors;
  std::vector<Island> islands;
  for (const NodeId first : partition) {
    if (!seen_nodes.insert(first).second) continue;
    Island& island = islands.emplace_back(Island{{first}});
    const auto reach = [&](NodeId id) {
      if (members.contains(id) && seen_nodes.insert(id).second) island.nodes.push_back(id);
      return members.contains(id);
    };
    for (std::size_t next = 0; next < island.nodes.size(); ++next) {
      const Node& node = graph.nodes[island.nodes[next]];
      for (const auto* list : {&node.inputs, &node.outputs}) {
        for (const TensorId id : *list) {
          if (id == kNoTensor || graph.tensors[id].is_constant() || !seen_tensors.insert(id).second) continue;
          bool is_inner = reach(uses.producer(id)) && !uses.is_graph_output(id);
          for (const NodeId reader : uses.consumers(id)) is_inner = reach(reader) && is_inner;
          if (!is_inner) island.copied_bytes += static_cast<double>(graph.tensors[id].byte_size());
        }
      }
    }
  }
  return islands;
}

}  // namespace

Partitioner::Partitioner(const Graph& graph, std::span<const NodeId> order, const BackendList& backends)
    : graph_(graph), order_(order), backends_(backends), offers_(graph.nodes.size()), kinds_(graph.nodes.size()) {
  for (const NodeRule& pin : backends.pins) {
    const auto entry = std::ranges::find(backends.entries, pin.backend, &BackendList::Entry::name);
    for (const NodeId id : order) {
      if (names_node(pin.nodes, {graph, id})) offers_[id].pin = static_cast<int>(entry - backends.entries.begin());
    }
  }
  offer(order);
}

std::optional<std::string> Partitioner::refusal(NodeId id, int backend) const {
  const NodeView node(graph_, id);
  const BackendList::Entry& entry = backends_.entries[backend];
  const int pin = offers_[id].pin;
  if (pin >= 0 && pin != backend) return "it is pinned to " + backends_.entries[pin].name;
  const auto excludes = [&](const NodeRule& rule) {
    return rule.backend == entry.name && names_node(rule.nodes, node);
  };
  if (pin < 0 && std::ranges::any_of(backends_.exclusions, excludes)) return "it is excluded";
  if (const auto* tie = node.node().annotations.find<TiedToHost>(); tie != nullptr && entry.backend->handover())
    return tie->reason;
  return node.blame([&] { return entry.backend->declines(node); });
}

void Partitioner::offer(std::span<const NodeId> nodes) {
  std::vector<std::string> homeless;
  for (const NodeId id : nodes) {
    std::vector<NodePlacement::Refusal>& refusals = offers_[id].refusals;
    int& kind = kinds_[id];
    for (kind = static_cast<int>(refusals.size()); kind < std::ssize(backends_.entries); ++kind) {
      std::optional<std::string> reason = refusal(id, kind);
      if (!reason) break;
      refusals.push_back({backends_.entries[kind].name, std::move(*reason)});
    }
    if (kind == std::ssize(backends_.entries))
      homeless.push_back(describe_node(graph_, id) + ": " + format_refusals(refusals));
  }
  if (homeless.empty()) return;
  if (homeless.size() > kMostNamedNodes) {
    homeless[kMostNamedNodes] = fmt::format("and {} more", homeless.size() - kMostNamedNodes);
    homeless.resize(kMostNamedNodes + 1);
  }
  const bool has_host =
      std::ranges::any_of(backends_.entries, [](const auto& entry) { return !entry.backend->handover(); });
  fail("no backend of the list runs these nodes{}:\n  {}", has_host ? "" : "; 'cpu' at its end would",
       join(homeless, "\n  "));
}

void Partitioner::refuse(std::span<const NodeId> nodes, const std::string& reason) {
  for (const NodeId id : nodes) offers_[id].refusals.push_back({backends_.entries[kinds_[id]].name, reason});
  offer(nodes);
}

bool Partitioner::can_move_on(NodeId id) const {
  for (int later = kinds_[id] + 1; later < std::ssize(backends_.entries); ++later) {
    if (!refusal(id, later)) return true;
  }
  return false;
}

bool Partitioner::move_on_if_small(const NodeGroup& partition, const Handover& handover, const Uses& uses) {
  std::vector<NodeId> unprofitable;
  double gain = 0;
  bool must_stay = false;
  for (const Island& island : find_islands(graph_, uses, partition.nodes)) {
    double saved = -island.copied_bytes / 1e6 * handover.microseconds_per_megabyte;
    for (const NodeId id : island.nodes) saved += host_microseconds({graph_, id});
    const bool can_move = std::ranges::all_of(island.nodes, [&](NodeId id) { return can_move_on(id); });
    if (can_move && saved < 0) unprofitable.insert(unprofitable.end(), island.nodes.begin(), island.nodes.end());
    gain += std::max(saved, 0.0);
    must_stay = must_stay || !can_move;
  }
  if (!must_stay && gain < handover.microseconds) unprofitable = partition.nodes;
  refuse(unprofitable, "its partition is too small to pay for the copies");
  return !unprofitable.empty();
}

std::vector<NodeGroup> Partitioner::partition(bool is_whole_model) {
  const auto handover = [&](int kind) { return backends_.entries[kind].backend->handover(); };
  while (true) {
    std::vector<NodeGroup> partitions =
        group_nodes(graph_, order_, kinds_, [&](int kind) { return handover(kind).has_value(); });
    if (!backends_.has_device() || (is_whole_model && partitions.size() == 1)) return partitions;
    const Uses uses(graph_, order_);
    bool moved = false;
    for (const NodeGroup& partition : partitions) {
      if (const std::optional<Handover> cost = handover(partition.kind))
        moved = move_on_if_small(partition, *cost, uses) || moved;
    }
    if (!moved) return partitions;
  }
}

std::vector<NodePlacement> Partitioner::placement(std::span<const NodeGroup> partitions) const {
  std::vector<NodePlacement> nodes;
  for (int number = 0; number < std::ssize(partitions); ++number) {
    for (const NodeId id : partitions[number].nodes) {
      NodePlacement& node =
          nodes.emplace_back(placement_of({graph_, id}, *graph_.nodes[id].annotations.find<Origin>()));
      node.backend = backends_.entries[kinds_[id]].name;
      node.partition = number;
      node.refusals = offers_[id].refusals;
    }
  }
  return nodes;
}

}  // namespace hone
