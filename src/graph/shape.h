#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string>

#include "hone/types.h"

namespace hone {

inline constexpr int kMaxRank = 8;
/// Any index into a tensor therefore fits an int.
inline constexpr std::int64_t kMaxElements = std::numeric_limits<std::int32_t>::max();

inline int rank_of(const Shape& shape) { return static_cast<int>(shape.size()); }

bool is_known(std::span<const std::int32_t> sizes);

/// The product of `sizes`, or kUnknownSize if one is unknown. Fails past kMaxElements.
std::int64_t element_count(std::span<const std::int32_t> sizes);

/// The product of the sizes of the axes [first, last).
std::int64_t element_count(const Shape& shape, int first, int last);

/// Narrows a computed size. Fails if it is negative or past kMaxElements.
std::int32_t to_size(std::int64_t size);

/// Counts a negative axis from the end. Fails if it is outside the rank.
int resolve_axis(std::int64_t axis, int rank);

/// "[1, 224, 224, 3]"
std::string to_string(std::span<const std::int32_t> sizes);

}  // namespace hone
