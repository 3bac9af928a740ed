#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace hone::tools {

/// The lines of a UTF-8 file, without a byte-order mark or line ends of any convention.
std::vector<std::string> read_lines(const std::filesystem::path& path);

}  // namespace hone::tools
