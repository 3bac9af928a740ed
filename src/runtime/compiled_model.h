// All that is done once, whatever the sizes: folding, fusion, and cutting a graph into segments.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "ops/schema/shape_rule.h"
#include "runtime/in_place.h"
#include "runtime/session.h"

namespace hone {

/// Nodes in a row whose sizes are all known once those before them have run. Most graphs are one segment.
struct Segment {
  /// One node that the runtime itself runs: a call, a use of a resource variable, or an application's operator.
  bool is_hosted = false;
  /// In execution order.
  std::vector<NodeId> nodes;
  /// Without those of which only the shape counts, and those of the size program.
  std::vector<NodeId> running;
  /// What it writes that has a Value.
  std::vector<TensorId> results;
  /// The READ_BACK nodes that it starts with, and the node that reads them.
  std::vector<NodeId> read_backs;
  NodeId asking = kNoNode;
  std::vector<Append> appends;
};

/// What a graph is compiled for.
struct GraphRequest {
  int graph = 0;
  /// Tensors that can be read after a run, as the outputs can.
  std::vector<TensorId> kept;
  /// The positions of an output and of the input that it is for the next run.
  std::vector<std::pair<int, int>> state;

  auto operator<=>(const GraphRequest&) const = default;
};

struct CompiledGraph {
  /// With the module's numbers. Its outputs are the module's, then the kept tensors. Its shapes are examples.
  Graph graph;
  std::vector<Segment> segments;
  /// By tensor: whether it is a result of shape arithmetic, which a reshape computes.
  std::vector<bool> is_size;
  /// The nodes of all segments that read each tensor.
  std::optional<Uses> readers;
  /// By tensor: whether a run reads its data, whether it appends to it, and whether it has a Value.
  std::vector<bool> is_read;
  std::vector<bool> is_appended_to;
  std::vector<bool> has_value;
  InPlace in_place;
  std::vector<int> twin_classes;
  /// Null unless the session has a sole backend.
  std::unique_ptr<const StepMaker> maker;
};

/// The graphs of one module, each compiled when an engine first asks for it. Safe on any thread.
class CompiledModel {
 public:
  /// The session's module, with builtins for the custom operators that Hone knows and the application has not
  /// registered.
  std::shared_ptr<const Module> runnable_module(const Session& session);

  /// Patterns are looked for at the first `shapes`. The result takes all shapes of the same ranks.
  std::shared_ptr<const CompiledGraph> graph(const Session& session, const GraphRequest& request, const Shapes& shapes);

 private:
  /// The application's operators, and whether each has a shape function.
  using Registered = std::vector<std::pair<std::string, bool>>;
  using Key = std::tuple<GraphRequest, std::vector<int>, Registered, const Backend*, bool, bool, bool>;

  static Registered registered_in(const Session& session);

  std::mutex mutex_;
  std::map<Registered, std::shared_ptr<const Module>> lowered_;
  std::map<Key, std::shared_ptr<const CompiledGraph>> graphs_;
};

}  // namespace hone
