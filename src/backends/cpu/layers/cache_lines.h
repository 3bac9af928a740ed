#pragma once

#include <cstddef>

#include "base/arithmetic.h"
#include "base/platform/pages.h"

namespace hone::cpu {

/// A stride for rows of so many bytes: an odd number of cache lines, which spreads them over the sets of the caches.
inline std::ptrdiff_t odd_lines(std::ptrdiff_t bytes) {
  constexpr auto kLine = static_cast<std::ptrdiff_t>(kBufferAlignment);
  return (divide_up(bytes, kLine) | 1) * kLine;
}

}  // namespace hone::cpu
