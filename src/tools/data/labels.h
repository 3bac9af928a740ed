#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace hone::tools {

/// A file with one a line, for class 0 onwards; or with a class number before each, in any order and with gaps.
class Labels {
 public:
  explicit Labels(const std::filesystem::path& path);

  /// By the position of the score. Numbers from 1 up to the count of scores stand for the positions from 0.
  std::span<const std::string> for_scores(std::size_t count) const;

 private:
  std::vector<std::string> names_;
  bool may_count_from_one_ = false;
};

/// A line for each of the five highest scores: the score, the class's number and its label.
std::string format_top_five(std::span<const double> scores, std::span<const std::string> labels);

}  // namespace hone::tools
