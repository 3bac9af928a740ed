#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "hone/types.h"

namespace hone {

/// A file with an array for each input of each sample.
class SampleTable {
 public:
  struct Cell {
    DataType type = DataType::kUInt8;
    /// Absent for bare bytes, which are in the input's own type.
    std::optional<Shape> shape;
    std::vector<std::byte> data;
  };

  virtual ~SampleTable() = default;

  virtual std::int64_t count() const = 0;
  virtual std::size_t input_count(std::int64_t sample) const = 0;
  /// Fails on more than `most_elements`.
  virtual Cell read(std::int64_t sample, std::size_t input, std::size_t most_elements) const = 0;
};

}  // namespace hone
