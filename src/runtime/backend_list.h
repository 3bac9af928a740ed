#pragma once

#include <functional>
#include <string>
#include <vector>

#include "hone/placement.h"
#include "runtime/backend.h"

namespace hone {

/// The backends of a session in order of preference, and what the user has said of single nodes.
struct BackendList {
  struct Entry {
    std::string name;
    const Backend* backend;
  };

  std::vector<Entry> entries;
  std::vector<NodeRule> pins;
  std::vector<NodeRule> exclusions;
  std::function<void(const std::string&)> warn = [](const std::string&) {};
};

}  // namespace hone
