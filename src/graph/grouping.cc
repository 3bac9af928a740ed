#include "graph/grouping.h"

#include <algorithm>
#include <map>
#include <set>

namespace hone {
namespace {

/// Nodes go by their position in the order.
struct Dependencies {
  Dependencies(const Graph& graph, std::span<const NodeId> order) : followers(order.size()), awaited(order.size()) {
    std::vector<int> writers(graph.tensors.size(), -1);
    int barrier = -1;
    for (int position = 0; position < std::ssize(order); ++position) {
      const Node& node = graph.nodes[order[position]];
      for (const TensorId input : node.inputs) link(input == kNoTensor ? -1 : writers[input], position);
      for (const TensorId output : node.outputs) writers[output] = position;
      link(barrier, position);
      while (node.has_side_effects && ++barrier < position) link(barrier, position);
    }
  }

  void link(int before, int after) {
    if (before < 0) return;
    followers[before].push_back(after);
    ++awaited[after];
  }

  std::vector<std::vector<int>> followers;
  std::vector<int> awaited;
};

/// Each group takes all that it can. The next is of the kind whose turn in the given order has come.
std::vector<NodeGroup> group_from(int kind, const Dependencies& dependencies, std::span<const NodeId> order,
                                  std::span<const int> kinds) {
  std::vector<int> awaited = dependencies.awaited;
  std::map<int, std::set<int>> ready;
  for (int position = 0; position < std::ssize(order); ++position) {
    if (awaited[position] == 0) ready[kinds[order[position]]].insert(position);
  }
  std::vector<NodeGroup> groups;
  while (true) {
    NodeGroup group{kind};
    for (std::set<int>& own = ready[kind]; !own.empty();) {
      const int position = own.extract(own.begin()).value();
      group.nodes.push_back(order[position]);
      for (const int follower : dependencies.followers[position]) {
        if (--awaited[follower] == 0) ready[kinds[order[follower]]].insert(follower);
      }
    }
    if (!group.nodes.empty()) groups.push_back(std::move(group));
    ready.erase(kind);
    if (ready.empty()) return groups;
    kind = std::ranges::min_element(ready, {}, [](const auto& entry) { return *entry.second.begin(); })->first;
  }
}

}  // namespace

std::vector<NodeGroup> group_nodes(const Graph& graph, std::span<const NodeId> order, std::span<const int> kinds,
                                   const std::function<bool(int kind)>& counts) {
  std::set<int> present;
  for (const NodeId id : order) present.insert(kinds[id]);
  if (present.size() == 1) return {{*present.begin(), {order.begin(), order.end()}}};
  const auto cost = [&](const std::vector<NodeGroup>& groups) {
    return std::pair(std::ranges::count_if(groups, counts, &NodeGroup::kind), groups.size());
  };
  const Dependencies dependencies(graph, order);
  std::vector<NodeGroup> best;
  for (const int first : present) {
    std::vector<NodeGroup> groups = group_from(first, dependencies, order, kinds);
    if (best.empty() || cost(groups) < cost(best)) best = std::move(groups);
  }
  return best;
}

}  // namespace hone
