#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace hone {

/// FarmHash's Fingerprint64, for a key of at least four bytes.
std::uint64_t fingerprint64(std::span<const std::byte> key);

}  // namespace hone
