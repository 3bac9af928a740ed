#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

/// The items of a list that a user typed, without the spaces round them. Empty ones are left out.
inline std::vector<std::string> split_list(std::string_view list, char separator) {
  constexpr std::string_view kSpaces = " \t\r\n";
  std::vector<std::string> items;
  for (std::size_t start = 0; start < list.size();) {
    const std::string_view item = list.substr(start, std::min(list.find(separator, start), list.size()) - start);
    const std::size_t first = item.find_first_not_of(kSpaces);
    if (first != std::string_view::npos)
      items.emplace_back(item.substr(first, item.find_last_not_of(kSpaces) + 1 - first));
    start += item.size() + 1;
  }
  return items;
}

}  // namespace hone
