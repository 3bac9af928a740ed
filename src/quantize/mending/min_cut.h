#pragma once

#include <cmath>
#include <vector>

namespace hone {

/// The cheapest way to part a directed graph's source from its sink, by Dinic's algorithm.
class MinCut {
 public:
  static constexpr int kSource = 0;
  static constexpr int kSink = 1;
  static constexpr double kNever = HUGE_VAL;

  int add_vertex();
  /// `cost` is paid if `from` ends on the source's side and `to` on the sink's. Some cut must avoid all kNever.
  void add_edge(int from, int to, double cost);

  /// Whether each vertex is on the source's side. Of equal cuts it takes that with the fewest there.
  std::vector<bool> solve();

 private:
  struct Edge {
    int to;
    double room;
  };

  bool find_levels();
  void push_along_levels();

  /// Each is followed by its reverse.
  std::vector<Edge> edges_;
  std::vector<std::vector<int>> leaving_ = std::vector<std::vector<int>>(2);
  std::vector<int> levels_;
};

}  // namespace hone
