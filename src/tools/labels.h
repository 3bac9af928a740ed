#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace hone::tools {

/// One a line, for class 0 onwards.
std::vector<std::string> read_labels(const std::filesystem::path& path);

/// A line for each of the five highest scores: the score, the class's number and its label.
std::string format_top_five(std::span<const double> scores, std::span<const std::string> labels);

}  // namespace hone::tools
