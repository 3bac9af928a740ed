#include "formats/text/spelling.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/text.h"

namespace hone {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t column = 1; column < row.size(); ++column) {
      const std::size_t replaced = diagonal + (letter == to[column - 1] ? 0 : 1);
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view nearest_name(std::string_view word, std::span<const std::string_view> names) {
  const std::string lower = to_lower(word);
  return *std::ranges::min_element(names, {},
                                   [&](std::string_view name) { return edit_distance(lower, to_lower(name)); });
}

}  // namespace hone
