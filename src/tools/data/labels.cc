#include "tools/data/labels.h"

#include <algorithm>
#include <optional>

#include "base/check.h"
#include "base/parse_number.h"
#include "base/split_list.h"
#include "base/text.h"
#include "formats/text/text_file.h"
#include "tools/data/class_scores.h"

namespace hone::tools {
namespace {

constexpr std::size_t kMostClasses = 1 << 22;

struct NumberedLabel {
  std::size_t number = 0;
  std::string_view name;
  /// A colon or its like follows the number, which is then no part of a name such as "10 km/h".
  bool is_marked = false;
};

/// `0 cat`, `0: cat`, `0,cat`, `0. cat`, or a line of a dictionary: `{0: 'cat',`.
std::optional<NumberedLabel> parse_numbered(std::string_view line) {
  const auto skip = [&](std::string_view letters) {
    const bool is_there = !line.empty() && letters.find(line[0]) != std::string_view::npos;
    if (is_there) line.remove_prefix(1);
    return is_there;
  };
  skip("{");
  const bool is_quoted = skip("\"");
  const auto number = take_number<decltype(NumberedLabel::number)>(line);
  if (!number) return std::nullopt;
  NumberedLabel label{.number = *number};
  if (is_quoted) skip("\"");
  const bool has_space = line.starts_with(' ') || line.starts_with('\t');
  label.is_marked = line.starts_with('\t') || ((line.starts_with(". ") || line.starts_with(") ")) && skip(".)"));
  line = trimmed(line);
  label.is_marked |= skip(":,;=");
  label.name = line = trimmed(line);
  if (line.empty() || !(has_space || label.is_marked)) return std::nullopt;
  const std::size_t last = line.find_last_not_of(",} ");
  if ((line[0] == '"' || line[0] == '\'') && last > 0 && line[last] == line[0]) label.name = line.substr(1, last - 1);
  return label;
}

/// Nothing unless the file is of that kind. It may have a heading, comments and empty lines.
std::optional<std::vector<std::string>> read_numbered(std::span<const std::string> lines,
                                                      const std::filesystem::path& path) {
  std::vector<std::pair<std::size_t, NumberedLabel>> entries;
  std::vector<std::size_t> others;
  for (std::size_t at = 0; at < lines.size(); ++at) {
    if (lines[at].find_first_not_of("{}") == std::string::npos || lines[at].starts_with('#')) continue;
    if (const std::optional<NumberedLabel> label = parse_numbered(lines[at])) {
      entries.emplace_back(at + 1, *label);
    } else if (!entries.empty() || !others.empty() || lines[at].find_first_of(",;:\t ") == std::string::npos) {
      others.push_back(at + 1);
    }
  }
  if (entries.size() <= 4 * others.size()) return std::nullopt;
  const auto number_of = [](const auto& entry) { return entry.second.number; };
  const auto [least, most] = std::ranges::minmax(entries, {}, number_of);
  const bool are_marked = std::ranges::all_of(entries, [](const auto& entry) { return entry.second.is_marked; });
  if (!are_marked && (number_of(least) > 1 || (number_of(least) == 1 && number_of(most) > 2 * entries.size())))
    return std::nullopt;
  if (!others.empty())
    fail("{}:{}: the other lines are a number and a label, and this is not", path.string(), others[0]);
  require(number_of(most) < kMostClasses, "{}:{}: class {} is past the limit of {}", path.string(), most.first,
          number_of(most), kMostClasses);
  std::vector<std::string> labels(number_of(most) + 1);
  for (const auto& [line, label] : entries) {
    require(labels[label.number].empty(), "{}:{}: class {} has a label already", path.string(), line, label.number);
    labels[label.number] = label.name;
  }
  return labels;
}

}  // namespace

Labels::Labels(const std::filesystem::path& path) : names_(read_lines(path)) {
  for (std::string& line : names_) line = std::string(trimmed(line));
  if (std::optional<std::vector<std::string>> numbered = read_numbered(names_, path)) {
    names_ = std::move(*numbered);
    may_count_from_one_ = names_[0].empty();
  }
  // An empty line between labels is a class without a name.
  while (!names_.empty() && names_.back().empty()) names_.pop_back();
  require(!names_.empty(), "{}: it holds no labels", path.string());
}

std::span<const std::string> Labels::for_scores(std::size_t count) const {
  return std::span(names_).subspan(may_count_from_one_ && names_.size() == count + 1 ? 1 : 0);
}

std::string format_top_five(std::span<const double> scores, std::span<const std::string> labels) {
  std::string text;
  for (const std::size_t index : top_of(scores, 5)) {
    text += fmt::format("{:>10.4f} {:5}  {}\n", scores[index], index,
                        index < labels.size() && !labels[index].empty() ? printable(labels[index]) : "(no label)");
  }
  return text;
}

}  // namespace hone::tools
