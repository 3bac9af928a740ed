#pragma once

#include <cstddef>
#include <cstdint>

#include "base/check.h"

namespace hone {

/// Narrows a number of bytes. A 32-bit process refuses more than 1 GiB, so that no sum of two such numbers wraps round.
inline std::size_t addressable(std::uint64_t bytes) {
  if constexpr (sizeof(std::size_t) < sizeof(bytes))
    require(bytes <= 1 << 30, "it needs {} MiB in one piece; the limit of a 32-bit process is 1024 MiB", bytes >> 20);
  return static_cast<std::size_t>(bytes);
}

}  // namespace hone
