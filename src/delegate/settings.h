#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hone/engine.h"

namespace hone::delegate {

/// The options of the delegate, as docs/backends.md lists them.
struct Settings {
  EngineOptions engine;
  /// Where the user gives none, the interpreter's number holds.
  std::optional<int> threads;
  /// Operators, names of outputs, and numbers after a '#'.
  std::vector<std::string> exclusions;
  int max_partitions = 0;
  bool is_verbose = false;

  /// Fails on an unknown key or a bad value, and says which there are.
  void set(std::string_view key, std::string_view value);
};

}  // namespace hone::delegate
