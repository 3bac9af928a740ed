// Which backend runs which node.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hone {

/// Ties nodes to a backend of the list, or keeps them from it.
struct NodeRule {
  std::string backend;
  /// The name of a node's output, an operator such as "SOFTMAX", or "#12" for that node of the first graph.
  std::string nodes;
};

struct NodePlacement {
  struct Refusal {
    std::string backend;
    std::string reason;
  };

  /// As the model numbers them.
  std::int32_t graph = 0;
  std::int32_t node = 0;
  std::string op;
  /// Of its first output.
  std::string name;
  /// Empty for a node that the engine runs itself: control flow, variables and custom operators.
  std::string backend;
  /// Nodes that go to a backend together share a number. The numbers rise in the order of running.
  std::int32_t partition = 0;
  /// Why the backends before `backend` in the list do not run it.
  std::vector<Refusal> refusals;
};

}  // namespace hone
