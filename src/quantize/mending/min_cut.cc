#include "quantize/mending/min_cut.h"

#include <algorithm>

namespace hone {

int MinCut::add_vertex() {
  leaving_.emplace_back();
  return static_cast<int>(leaving_.size()) - 1;
}

void MinCut::add_edge(int from, int to, double cost) {
  if (!(cost > 0)) return;
  leaving_[from].push_back(static_cast<int>(edges_.size()));
  leaving_[to].push_back(static_cast<int>(edges_.size()) + 1);
  edges_.insert(edges_.end(), {{to, cost}, {from, 0}});
}

bool MinCut::find_levels() {
  levels_.assign(leaving_.size(), -1);
  levels_[kSource] = 0;
  std::vector<int> queue = {kSource};
  for (std::size_t next = 0; next < queue.size(); ++next) {
    for (const int edge : leaving_[queue[next]]) {
      const auto [to, room] = edges_[edge];
      if (!(room > 0) || levels_[to] >= 0) continue;
      levels_[to] = levels_[queue[next]] + 1;
      queue.push_back(to);
    }
  }
  return levels_[kSink] >= 0;
}

void MinCut::push_along_levels() {
  std::vector<std::size_t> tried(leaving_.size());
  std::vector<int> path;
  while (true) {
    const int vertex = path.empty() ? kSource : edges_[path.back()].to;
    if (vertex == kSink) {
      const auto room_of = [&](int edge) { return edges_[edge].room; };
      const auto tightest = std::ranges::min_element(path, {}, room_of);
      const double flow = room_of(*tightest);
      for (const int edge : path) {
        edges_[edge].room -= flow;
        edges_[edge ^ 1].room += flow;
      }
      path.erase(tightest, path.end());
    } else if (tried[vertex] < leaving_[vertex].size()) {
      const int edge = leaving_[vertex][tried[vertex]];
      if (edges_[edge].room > 0 && levels_[edges_[edge].to] == levels_[vertex] + 1) {
        path.push_back(edge);
      } else {
        ++tried[vertex];
      }
    } else if (path.empty()) {
      return;
    } else {
      levels_[vertex] = -1;
      path.pop_back();
    }
  }
}

std::vector<bool> MinCut::solve() {
  while (find_levels()) push_along_levels();
  std::vector<bool> sides(levels_.size());
  for (std::size_t vertex = 0; vertex < sides.size(); ++vertex) sides[vertex] = levels_[vertex] >= 0;
  return sides;
}

}  // namespace hone
