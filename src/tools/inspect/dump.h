// The layout that users of ONE's model_parser.py read and grep, and then Hone's totals.
#pragma once

#include <string>
#include <string_view>

#include "tools/inspect/inspection.h"

namespace hone::tools {

/// What Python's repr() gives for these bytes: b'name'.
std::string bytes_repr(std::string_view text);

std::string format_dump(const Inspection& inspection);

}  // namespace hone::tools
