#pragma once

#include <algorithm>
#include <vector>

#include "graph/op_code.h"

namespace hone {

/// The operators that a pass may touch.
struct Scope {
  bool everywhere = false;
  /// Those that the user asked for by name. For them the pass applies even where the model gains nothing, or grows.
  std::vector<Op> named;

  bool names(Op code) const { return std::find(named.begin(), named.end(), code) != named.end(); }
  bool covers(Op code) const { return everywhere || names(code); }
  bool is_empty() const { return !everywhere && named.empty(); }
};

}  // namespace hone
