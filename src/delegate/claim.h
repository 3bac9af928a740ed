// Decides which of a graph's nodes Hone takes from LiteRT.
#pragma once

#include <string>
#include <vector>

#include "delegate/settings.h"
#include "delegate/source_graph.h"
#include "runtime/backend_list.h"

namespace hone::delegate {

struct Claim {
  /// In the order of running.
  std::vector<NodeId> nodes;
  int partitions = 0;
  /// By node: why it stays with LiteRT; empty for those that Hone takes.
  std::vector<std::string> refusals;
  /// By tensor: the node that makes it of constants alone, or kNoNode. Each partition that reads such a tensor folds
  /// that node for itself, wherever else it runs.
  std::vector<NodeId> constant_makers;
  /// By tensor: whether it is an output of the graph, or an input of a node that stays.
  std::vector<bool> is_read_by_litert;
};

Claim claim_nodes(litert::Context& context, const SourceGraph& source, const Settings& settings,
                  const BackendList& backends);

}  // namespace hone::delegate
