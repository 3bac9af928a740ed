// Ways of storing a constant other than densely, with one scale or one for each channel.
#pragma once

#include <cstdint>
#include <vector>

#include "base/bytes.h"
#include "hone/types.h"

namespace hone {

/// Only some elements are stored. The axes are the tensor's, then one for each entry of `block_map`.
struct Sparsity {
  struct Axis {
    /// A dense axis has only a size; a compressed one has, for each position before it, a segment of `indices`.
    bool is_compressed = false;
    std::int32_t dense_size = 0;
    std::vector<std::int32_t> segments;
    std::vector<std::int32_t> indices;
  };

  std::vector<std::int32_t> traversal_order;
  /// The tensor's axes that are cut into blocks.
  std::vector<std::int32_t> block_map;
  /// In the order of traversal.
  std::vector<Axis> axes;
};

/// A scale for each `block_size` elements along the last axis.
struct BlockQuantization {
  /// The constant that holds them in a file. The writer makes one where this is -1.
  std::int32_t scales = -1;
  /// -1 where they are all 0.
  std::int32_t zero_points = -1;
  std::int32_t block_size = 0;
  DataType scale_type = DataType::kFloat16;
  Bytes scale_data;
};

}  // namespace hone
