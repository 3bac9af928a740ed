#include "tools/labels.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/check.h"
#include "base/split_list.h"
#include "base/text.h"
#include "tools/text_file.h"

namespace hone::tools {

std::vector<std::string> read_labels(const std::filesystem::path& path) {
  std::vector<std::string> labels = read_lines(path);
  for (std::string& label : labels) label = std::string(trimmed(label));
  // An empty line between labels is a class without a name.
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  require(!labels.empty(), "{}: it holds no labels", path.string());
  return labels;
}

std::string format_top_five(std::span<const double> scores, std::span<const std::string> labels) {
  std::vector<std::size_t> classes(scores.size());
  std::iota(classes.begin(), classes.end(), 0);
  const auto rank = [&](std::size_t index) {
    return std::isnan(scores[index]) ? -std::numeric_limits<double>::infinity() : scores[index];
  };
  std::ranges::stable_sort(classes, std::greater(), rank);
  classes.resize(std::min<std::size_t>(classes.size(), 5));

  std::string text;
  for (const std::size_t index : classes) {
    text += fmt::format("{:>10.4f} {:5}  {}\n", scores[index], index,
                        index < labels.size() ? printable(labels[index]) : "(no label)");
  }
  return text;
}

}  // namespace hone::tools
