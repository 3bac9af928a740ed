// Operators that move elements without reading them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ops/node_view.h"
#include "ops/strided_walk.h"

namespace hone {

/// Where the elements of a block lie in a buffer, in elements.
struct Placement {
  Strides strides;
  std::int64_t offset = 0;
};

/// Copies a block of elements from one layout to another, whole rows at once where both are dense.
class BlockCopy {
 public:
  BlockCopy(DataType type, const Shape& block, const Placement& from, const Placement& to);
  void operator()(const void* source, void* target) const;

 private:
  std::int64_t element_bytes_;
  std::int64_t source_offset_;
  std::int64_t target_offset_;
  StridedWalk<2> walk_;
};

/// A kernel that fills the output, densely, from a placement in input 0.
Kernel gather_block(const NodeView& node, const Shape& block, const Placement& from);

/// Copies input 0 to the output.
Kernel copy_input(const NodeView& node);

}  // namespace hone
