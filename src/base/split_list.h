// Lists that a user typed.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

/// Without the white space round it.
inline std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpaces);
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(kSpaces) + 1 - first);
}

/// The parts between separators, trimmed. There is one more than there are separators, so some may be empty.
inline std::vector<std::string> split_fields(std::string_view text, char separator) {
  std::vector<std::string> fields;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    fields.emplace_back(trimmed(text.substr(start, end - start)));
    start = end + 1;
  }
  return fields;
}

/// The same without the empty ones.
inline std::vector<std::string> split_list(std::string_view list, char separator) {
  std::vector<std::string> items = split_fields(list, separator);
  std::erase(items, "");
  return items;
}

}  // namespace hone
