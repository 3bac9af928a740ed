#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace hone::tools {

struct Ordered {
  std::string name;
  /// The positions of the items that must come first.
  std::vector<std::size_t> after;
};

/// The positions of all items, as near to their given order as can be. Fails on a cycle, and names its items.
std::vector<std::size_t> dependency_order(std::span<const Ordered> items);

}  // namespace hone::tools
