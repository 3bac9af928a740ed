#pragma once

#include <cstddef>
#include <limits>
#include <span>
#include <vector>

#include "runtime/step.h"

namespace hone {

/// Far above what real models need. A damaged size is refused here, and not by the system once memory is full.
inline constexpr std::uint64_t kMaxArenaBytes = std::uint64_t{8} << 30;

/// These fail past kMaxArenaBytes, or past what the process can address.
void check_working_memory(std::uint64_t bytes);
void check_operands_fit(const NodeView& node);

/// Where a tensor lies. Tensors share bytes of the arena if no step needs both.
struct Place {
  static constexpr std::size_t kNowhere = std::numeric_limits<std::size_t>::max();

  /// A constant, or a tensor that has a Value.
  bool is_outside = false;
  /// False for a variable tensor, which changes while a copy of it may still be read.
  bool may_lend = true;
  /// The tensor whose bytes it has: itself, unless a copy's output borrows them from its input.
  TensorId owner = kNoTensor;
  std::size_t last_use = 0;
  std::size_t offset = kNowhere;
  std::size_t bytes = 0;
};

/// Sets the places, which are by tensor, of all that the steps touch, and returns the bytes that they need of the
/// arena. Takes time in proportion to the steps, however large the graph is.
std::size_t plan_memory(const Graph& graph, std::span<const Step* const> steps, std::span<Place> places);

}  // namespace hone
