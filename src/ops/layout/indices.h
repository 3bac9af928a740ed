// Indices, sizes and axes that an operator takes from its inputs.
#pragma once

#include <cstdint>
#include <optional>

#include "ops/schema/shape_rule.h"

namespace hone {

/// An element of INT16, INT32 or INT64 data.
inline std::int64_t index_at(DataType type, const void* data, std::int64_t position) {
  if (type == DataType::kInt32) return static_cast<const std::int32_t*>(data)[position];
  if (type == DataType::kInt16) return static_cast<const std::int16_t*>(data)[position];
  return static_cast<const std::int64_t*>(data)[position];
}

/// The same for an index into an axis of `size`. Fails if it is outside.
inline std::int32_t checked_index(DataType type, const void* data, std::int64_t position, std::int32_t size) {
  const std::int64_t index = index_at(type, data, position);
  require(index >= 0 && index < size, "index {} is outside an axis of {}", index, size);
  return static_cast<std::int32_t>(index);
}

/// The place, among the positions of `sizes`, of the coordinates in row `row` of `data`.
std::int64_t checked_position(DataType type, const void* data, std::int64_t row, const Shape& sizes);

/// Fails unless the input has one element.
void require_single(const ShapeContext& context, int input);

/// The value of an input of one integer, if it is known.
std::optional<std::int64_t> single_int(const ShapeContext& context, int input);

/// The shape that a vector of sizes gives, with unknown sizes until its values are known; none if its length is
/// unknown.
Shapes shape_from(const ShapeContext& context, int input);

/// Fails, naming `what`, unless the shapes can be equal.
Shape unify_shapes(Shape shape, const Shape& other, std::string_view what);

/// Unknown if `size` is.
inline std::int32_t multiply_size(std::int32_t size, std::int64_t factor) {
  return size == kUnknownSize ? size : to_size(std::int64_t{size} * to_size(factor));
}

/// Unknown if `size` is. Fails unless `divisor` is above 0 and divides it.
std::int32_t divide_size(std::int32_t size, std::int64_t divisor);

/// A tensor as seen from one axis: the positions before it, along it, and after it.
struct AroundAxis {
  AroundAxis(const Shape& shape, int axis)
      : outer(element_count(shape, 0, axis)),
        size(shape[axis]),
        inner(element_count(shape, axis + 1, rank_of(shape))) {}

  std::int64_t outer;
  std::int64_t size;
  std::int64_t inner;
};

}  // namespace hone
