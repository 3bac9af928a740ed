#pragma once

#include <string>

namespace hone::tools {

/// `hone ops`: a Markdown table of every operator, with its types and the backends that have a kernel of their own.
std::string format_operator_table();

}  // namespace hone::tools
