#pragma once

#include <functional>
#include <span>
#include <vector>

#include "graph/graph.h"
#include "runtime/step.h"
#include "runtime/weight_cache.h"

namespace hone {

/// Nodes for one backend to compile. Constants are folded, shapes are concrete, and every node has a reference kernel.
struct Part {
  /// Its outputs include every tensor that the caller wants kept whole.
  const Graph& graph;
  /// In execution order, each with its Origin.
  std::span<const NodeId> nodes;
  int threads;
  WeightCache& weights;
  /// Whether float products may round their operands to 16 bits.
  bool may_round = false;
  /// May be told of a constant that is packed and will not be read again, so that its memory can be freed.
  std::function<void(TensorId)> release = [](TensorId) {};
};

class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  /// May change the graph of a plan, before it is compiled, into one that gives the same outputs.
  virtual void rewrite(Graph& /*graph*/) const {}

  /// Steps that compute the part when run in order. They hold no reference to the graph.
  virtual std::vector<Step> compile(const Part& part) const = 0;
};

}  // namespace hone
