#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/topology.h"
#include "runtime/step.h"
#include "runtime/weight_cache.h"

namespace hone {

/// Nodes for one backend to compile. Constants are folded, and every node has a reference kernel.
struct Part {
  /// Its outputs include every tensor that the caller wants kept whole.
  Graph& graph;
  /// In execution order, each with its Origin.
  std::span<const NodeId> nodes;
  int threads;
  WeightCache& weights;
  /// Whether float products may round their operands to 16 bits.
  bool may_round = false;
  /// Whether the model's inputs are open beyond the batch.
  bool has_open_sizes = false;
};

/// A part as a backend has compiled it for all sizes. It never changes, and engines share it.
class StepMaker {
 public:
  StepMaker() = default;
  StepMaker(const StepMaker&) = delete;
  StepMaker& operator=(const StepMaker&) = delete;
  virtual ~StepMaker() = default;

  /// Steps that write the node's outputs, and may do the work of earlier nodes on the way. `sized` is a copy of the
  /// part's graph with the present shapes, in which the results of shape arithmetic are constants.
  virtual std::vector<Step> steps_for(Graph& sized, NodeId id, int threads) const = 0;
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

  /// Whether it takes every node, and has create().
  virtual bool takes_any_sizes() const { return false; }

  /// May change the graph of a part, before it is compiled, into one that gives the same outputs.
  virtual void rewrite(Graph& /*graph*/) const {}

  /// The shapes of the part's graph are examples, on which no result may depend. `uses` is of the part's nodes.
  virtual std::unique_ptr<const StepMaker> create(const Part& /*part*/, Uses /*uses*/) const { return nullptr; }

  /// Steps that compute the part at its graph's shapes, when run in order. They hold no reference to the graph. If it
  /// throws an Error, the nodes go to the next backend of the list.
  virtual std::vector<Step> compile(const Part& part) const;
};

}  // namespace hone
