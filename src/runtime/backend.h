#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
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

/// What it costs to hand a part to a device, and to fetch its results.
struct Handover {
  double microseconds = 0;
  double microseconds_per_megabyte = 0;
};

class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  /// What runs its kernels on this machine: a processor's instruction set, or a device's name.
  virtual std::string describe() const = 0;

  /// Why it cannot run the node, or nothing if it can. The node is one of a Part's graph, before any rewrite.
  virtual std::optional<std::string> declines(const NodeView& /*node*/) const { return std::nullopt; }

  /// Nothing for a backend of the host, which takes every node.
  virtual std::optional<Handover> handover() const { return std::nullopt; }

  /// May change the graph of a part, before it is compiled, into one that gives the same outputs.
  virtual void rewrite(Graph& /*graph*/) const {}

  /// Steps that compute the part when run in order. They hold no reference to the graph. If it throws an Error, the
  /// nodes go to the next backend of the list.
  virtual std::vector<Step> compile(const Part& part) const = 0;
};

}  // namespace hone
