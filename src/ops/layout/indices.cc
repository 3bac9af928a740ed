#include "ops/layout/indices.h"

namespace hone {

std::int64_t checked_position(DataType type, const void* data, std::int64_t row, const Shape& sizes) {
  std::int64_t position = 0;
  for (int axis = 0; axis < rank_of(sizes); ++axis) {
    position = position * sizes[axis] + checked_index(type, data, row * rank_of(sizes) + axis, sizes[axis]);
  }
  return position;
}

void require_single(const ShapeContext& context, int input) {
  const std::int64_t count = element_count(context.shape(input));
  require(count == 1 || count == kUnknownSize, "input {} must have one element, not {}", input, count);
}

std::optional<std::int64_t> single_int(const ShapeContext& context, int input) {
  require_single(context, input);
  const auto values = context.ints(input);
  return values ? std::optional(values->front()) : std::nullopt;
}

Shapes shape_from(const ShapeContext& context, int input) {
  const std::int32_t rank = context.shape(input, 1)[0];
  require(rank <= kMaxRank, "its output has rank {}; the limit is {}", rank, kMaxRank);
  const auto sizes = context.ints(input);
  if (!sizes) return rank == kUnknownSize ? Shapes() : Shapes{Shape(rank, kUnknownSize)};
  Shape shape;
  for (const std::int64_t size : *sizes) shape.push_back(to_size(size));
  return {shape};
}

Shape unify_shapes(Shape shape, const Shape& other, std::string_view what) {
  if (shape.size() != other.size()) fail("{} differ: {} and {}", what, to_string(shape), to_string(other));
  for (int axis = 0; axis < rank_of(shape); ++axis) shape[axis] = unify_sizes(shape[axis], other[axis], what);
  return shape;
}

std::int32_t divide_size(std::int32_t size, std::int64_t divisor) {
  require(divisor > 0 && (size == kUnknownSize || size % divisor == 0), "cannot divide an axis of {} by {}", size,
          divisor);
  return size == kUnknownSize ? size : to_size(size / divisor);
}

}  // namespace hone
