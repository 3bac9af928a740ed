#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/check.h"
#include "graph/graph.h"

namespace hone {

/// An entry point, with the names by which a caller knows one graph's inputs and outputs.
struct Signature {
  struct Port {
    std::string name;
    TensorId tensor = kNoTensor;
  };

  std::string key;
  std::int32_t graph = 0;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

struct Metadata {
  std::string name;
  Bytes data;
};

/// Everything that a model file holds. Copies share the weights. The public Model is a handle to one of these.
struct Module {
  /// Where it came from, for messages; empty if it was not read from a file.
  std::string source;
  std::string description;
  /// The first is the one that runs; control flow and signatures refer to the others.
  std::vector<Graph> graphs;
  std::vector<Signature> signatures;
  std::vector<Metadata> metadata;
  /// A zip archive that follows the model in its file, such as labels.
  Bytes archive;

  Graph& main() { return graphs.front(); }
  const Graph& main() const { return graphs.front(); }
};

/// Runs `body`, and names the module's file in an error that it raises.
template <class Body>
decltype(auto) in_module(const Module& module, const Body& body) {
  return in_context([&] { return module.source; }, body);
}

/// Runs `body`, and names the graph, unless it is the main one, in an error that it raises.
template <class Body>
decltype(auto) in_graph(std::size_t index, const Body& body) {
  return in_context([&] { return index == 0 ? std::string() : fmt::format("subgraph {}", index); }, body);
}

}  // namespace hone
