#pragma once

#include <cstddef>
#include <memory>

namespace hone {

/// Every buffer that Hone lays out starts on a cache line, which is also the widest vector.
inline constexpr std::size_t kBufferAlignment = 64;
inline constexpr std::size_t kHugePageBytes = std::size_t{2} << 20;

/// Zeroed, aligned memory. Large blocks cost nothing until they are touched, and lie on huge pages.
std::shared_ptr<std::byte> allocate_pages(std::size_t size);

}  // namespace hone
