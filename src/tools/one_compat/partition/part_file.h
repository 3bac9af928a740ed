// ONE's .part file, which says what backend each node is for.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "tools/one_compat/config/ini.h"

namespace hone::tools {

struct PartRules {
  std::vector<std::string> backends;
  std::string fallback;
  /// Whether a rule's key is the name of a node's output, and not its operator.
  bool is_by_name = false;
  std::vector<IniEntry> rules;
};

/// `backends` and `fallback` count for more than the file's, unless they are empty.
PartRules read_part_file(const std::filesystem::path& path, const std::string& backends, const std::string& fallback);

/// For each node, the position of its backend. Fails on a name that no node has.
std::vector<int> assign_nodes(const Graph& graph, const PartRules& rules);

}  // namespace hone::tools
