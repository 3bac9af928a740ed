#include "tools/ordering.h"

#include <algorithm>

#include "base/check.h"
#include "base/text.h"

namespace hone::tools {

std::vector<std::size_t> dependency_order(std::span<const Ordered> items) {
  enum class State { kNew, kOnPath, kDone };
  std::vector<State> states(items.size());
  std::vector<std::size_t> followed(items.size());
  std::vector<std::size_t> order;
  std::vector<std::size_t> path;
  const auto visit = [&](std::size_t item) {
    if (states[item] == State::kOnPath) {
      std::string cycle;
      for (auto at = std::ranges::find(path, item); at != path.end(); ++at) cycle += quote(items[*at].name) + " needs ";
      fail("there is a cycle: {}{}", cycle, quote(items[item].name));
    }
    if (states[item] == State::kDone) return;
    states[item] = State::kOnPath;
    path.push_back(item);
  };
  for (std::size_t first = 0; first < items.size(); ++first) {
    for (visit(first); !path.empty();) {
      const std::size_t item = path.back();
      if (followed[item] < items[item].after.size()) {
        visit(items[item].after[followed[item]++]);
        continue;
      }
      states[item] = State::kDone;
      order.push_back(item);
      path.pop_back();
    }
  }
  return order;
}

}  // namespace hone::tools
