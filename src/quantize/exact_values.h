// Floats that are no magnitudes: sizes, indices, ids, angles, coordinates. Operators declare where they read such
// values, and casts from integers make them. What computes or carries one is never rounded.
#pragma once

#include <string_view>

#include "graph/module.h"

namespace hone {

/// On each such tensor, and on each node that must compute in float for the sake of one.
struct Exact {
  std::string_view reason;
  /// Of a layer that makes exact values from ordinary features, so that its weights may still be narrow.
  bool reads_magnitudes = false;
};

/// Follows the values through calls and resource variables too.
void mark_exact_values(Module& module);

}  // namespace hone
