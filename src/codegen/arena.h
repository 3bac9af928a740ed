#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "codegen/layer.h"

namespace hone::codegen {

inline constexpr std::size_t kArenaAlignment = 16;

/// When each row is computed, and where it lies.
struct Arena {
  struct Step {
    int layer;
    Interval rows;
    std::size_t scratch;
  };

  std::vector<Step> steps;
  /// By owner: where each of its rows starts, or only the first if they follow one another.
  std::map<TensorId, std::vector<std::size_t>> offsets;
  std::size_t size = 0;
};

/// Keeps tensors whole if they then fit into `enough` bytes, and otherwise is as small as can be found.
Arena plan_arena(const Lowered& lowered, std::size_t enough);

}  // namespace hone::codegen
