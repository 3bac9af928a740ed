// Some metadata holds the numbers of tensors or nodes, such as TFLite Micro's offline memory plan. After a rewrite it
// would be read as facts about other tensors, so it goes; a model runs without it.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "graph/module.h"

namespace hone {

bool refers_by_number(const Metadata& entry);

/// On a node of the main graph: the nodes of the original model that it stands for, by number and name.
struct Sources {
  std::map<NodeId, std::string> names;
};

/// ONE's profiling tables, for `nodes` as a file numbers them; none unless a node has Sources.
std::vector<Metadata> profile_tables(const Graph& graph, std::span<const NodeId> nodes);

/// Returns a warning for each entry that it drops.
std::vector<std::string> drop_numbered_metadata(Module& module);

}  // namespace hone
