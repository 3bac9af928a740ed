#pragma once

#include <string>
#include <vector>

#include "delegate/litert.h"
#include "graph/graph.h"

namespace hone::delegate {

/// On a node or tensor that Hone's graph cannot express.
struct Unreadable {
  std::string reason;
};

/// On each of LiteRT's nodes: what LiteRT would run it with.
struct Original {
  litert::Node node;
  litert::Registration kernel;
};

/// One graph of an interpreter, with LiteRT's numbers and the shapes that it states. Constants stay in LiteRT's memory.
struct SourceGraph {
  explicit SourceGraph(litert::Context& context);

  /// It lists no inputs. Its outputs are at least the model's.
  Graph graph;
  /// LiteRT's nodes, in the order of running.
  std::vector<NodeId> order;
  /// The DENSIFY nodes that Hone has put before readers of sparse constants.
  std::vector<NodeId> added;
};

}  // namespace hone::delegate
