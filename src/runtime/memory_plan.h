#pragma once

#include <cstddef>
#include <limits>
#include <span>
#include <vector>

#include "graph/graph.h"
#include "runtime/step.h"

namespace hone {

/// Where each tensor lies in one arena. Tensors share bytes if no step needs both.
struct MemoryPlan {
  static constexpr std::size_t kNotPlaced = std::numeric_limits<std::size_t>::max();

  /// By tensor, the one whose bytes it has: itself, unless a copy's output borrows them from its input.
  std::vector<TensorId> owners;
  /// By owner. Inputs, outputs, constants, and tensors that no step touches are not placed.
  std::vector<std::size_t> offsets;
  std::size_t size = 0;
};

/// Takes time n log n in the number of steps.
MemoryPlan plan_memory(const Graph& graph, std::span<const Step> steps);

}  // namespace hone
