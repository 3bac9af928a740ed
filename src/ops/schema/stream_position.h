#pragma once

#include <cstdint>
#include <memory>

namespace hone {

/// On a random node: the next block of its stream, which outlives the kernels that are made for each shape.
struct StreamPosition {
  std::shared_ptr<std::uint64_t> next = std::make_shared<std::uint64_t>(0);
};

}  // namespace hone
