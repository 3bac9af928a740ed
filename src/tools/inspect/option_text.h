// A node's options for people and programs, from its operator's declaration.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/graph.h"

namespace hone::tools {

/// In the order of the file's table, with an enumeration's value as its name. Empty for an unknown operator.
std::vector<std::pair<std::string_view, OptionValue>> named_options(const Node& node);

/// "UNKNOWN" for a builtin operator whose options Hone cannot read.
std::string_view activation_text(const Node& node);

/// One line with the other options; empty if there are none.
std::string options_text(const Node& node);

}  // namespace hone::tools
