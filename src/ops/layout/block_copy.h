// Copying elements between any two strided layouts.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "ops/layout/strided_walk.h"

namespace hone {

/// Short runs are moved in overlapping pieces of fixed size, which cost less than a call to memcpy.
inline void copy_run(const std::byte* from, std::byte* to, std::size_t bytes) {
  constexpr std::size_t kLongRun = 256;
  const auto ends = [&](auto piece) {
    std::memcpy(to, from, sizeof(piece));
    std::memcpy(to + bytes - sizeof(piece), from + bytes - sizeof(piece), sizeof(piece));
  };
  if (bytes > kLongRun) {
    std::memcpy(to, from, bytes);
  } else if (bytes >= 16) {
    for (std::size_t done = 0; done + 16 < bytes; done += 16) std::memcpy(to + done, from + done, 16);
    std::memcpy(to + bytes - 16, from + bytes - 16, 16);
  } else if (bytes >= 8) {
    ends(std::uint64_t{});
  } else if (bytes >= 4) {
    ends(std::uint32_t{});
  } else if (bytes >= 2) {
    ends(std::uint16_t{});
  } else if (bytes == 1) {
    *to = *from;
  }
}

/// The strides are in bytes.
struct CopyAxis {
  std::int64_t size;
  std::int64_t from;
  std::int64_t to;
};

/// Takes up to kMaxRank axes, the outermost first. Dense runs, repeats and transposes move in vectors.
void copy_block(std::span<const CopyAxis> axes, std::int64_t element_bytes, const std::byte* from, std::byte* to);

inline void copy_matrix(CopyAxis rows, CopyAxis columns, std::int64_t element_bytes, const std::byte* from,
                        std::byte* to) {
  copy_block(std::array{rows, columns}, element_bytes, from, to);
}

/// Where the elements of a block lie in a buffer, in elements.
struct Placement {
  Strides strides;
  std::int64_t offset = 0;
};

/// copy_block() between two placements.
class BlockCopy {
 public:
  BlockCopy(DataType type, const Shape& block, const Placement& from, const Placement& to);
  void operator()(const void* source, void* target) const;

 private:
  std::int64_t element_bytes_;
  std::int64_t source_offset_;
  std::int64_t target_offset_;
  std::vector<CopyAxis> axes_;
};

}  // namespace hone
