#include "graph/grouping.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace hone {
namespace {

/// Node n writes tensor n.
struct Drawn {
  Drawn(unsigned seed, int count, int kind_count, bool has_side_effects) : order(count) {
    std::mt19937 random(seed);
    for (NodeId id = 0; id < count; ++id) {
      Node node{.outputs = {graph.add(Tensor{})}, .has_side_effects = has_side_effects && random() % 5 == 0};
      for (auto left = id == 0 ? 0 : random() % 3; left > 0; --left)
        node.inputs.push_back(static_cast<TensorId>(random() % id));
      graph.add(std::move(node));
      kinds.push_back(static_cast<int>(random() % kind_count));
    }
    std::iota(order.begin(), order.end(), 0);
  }

  std::vector<NodeGroup> groups() const {
    return group_nodes(graph, order, kinds, [](int kind) { return kind == 0; });
  }

  bool allows(const std::vector<NodeId>& sequence) const {
    std::vector<bool> done(order.size());
    for (const NodeId id : sequence) {
      for (NodeId earlier = 0; earlier < id; ++earlier) {
        const bool waits = std::ranges::count(graph.nodes[id].inputs, earlier) > 0 ||
                           graph.nodes[id].has_side_effects || graph.nodes[earlier].has_side_effects;
        if (waits && !done[earlier]) return false;
      }
      done[id] = true;
    }
    return true;
  }

  Graph graph;
  std::vector<NodeId> order;
  std::vector<int> kinds;
};

TEST(Grouping, EveryNodeRunsOnceAndAfterWhatItNeeds) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    const Drawn drawn(seed, 30, 4, seed % 2 == 0);
    std::vector<NodeId> sequence;
    for (const NodeGroup& group : drawn.groups()) {
      for (const NodeId id : group.nodes) EXPECT_EQ(drawn.kinds[sequence.emplace_back(id)], group.kind);
    }
    EXPECT_TRUE(std::ranges::is_permutation(sequence, drawn.order) && drawn.allows(sequence)) << "seed " << seed;
  }
}

TEST(Grouping, NoOrderOfTwoKindsHasFewerGroups) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    const Drawn drawn(seed, 7, 2, seed % 4 == 0);
    std::pair<std::ptrdiff_t, std::size_t> fewest(7, 7);
    std::vector<NodeId> sequence = drawn.order;
    do {
      if (!drawn.allows(sequence)) continue;
      std::vector<int> runs;
      for (const NodeId id : sequence) {
        if (runs.empty() || runs.back() != drawn.kinds[id]) runs.push_back(drawn.kinds[id]);
      }
      fewest = std::min(fewest, {std::ranges::count(runs, 0), runs.size()});
    } while (std::ranges::next_permutation(sequence).found);
    const std::vector<NodeGroup> groups = drawn.groups();
    EXPECT_EQ(std::pair(std::ranges::count(groups, 0, &NodeGroup::kind), groups.size()), fewest) << "seed " << seed;
  }
}

}  // namespace
}  // namespace hone
