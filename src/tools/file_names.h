#pragma once

#include <span>
#include <string>
#include <vector>

namespace hone::tools {

/// A file name, without extension, for each tensor name: within its folder, visible, and distinct even where letter
/// case is not.
std::vector<std::string> safe_file_names(std::span<const std::string> names);

}  // namespace hone::tools
