#include "graph/shape.h"

#include <algorithm>

#include "base/check.h"

namespace hone {

bool is_known(std::span<const std::int32_t> sizes) {
  return std::find(sizes.begin(), sizes.end(), kUnknownSize) == sizes.end();
}

std::int64_t element_count(std::span<const std::int32_t> sizes) {
  // Zeros are left out of the check, so that the strides of an empty tensor fit too.
  std::int64_t count = 1;
  bool empty = false;
  for (const std::int32_t size : sizes) {
    if (size == kUnknownSize) return kUnknownSize;
    empty = empty || size == 0;
    count = std::min(count * std::max(size, 1), kMaxElements + 1);
  }
  if (count > kMaxElements) fail("shape {} is past the limit of {} elements", to_string(sizes), kMaxElements);
  return empty ? 0 : count;
}

std::int64_t element_count(const Shape& shape, int first, int last) {
  return element_count(std::span(shape.begin() + first, shape.begin() + last));
}

std::int32_t to_size(std::int64_t size) {
  require(size >= 0 && size <= kMaxElements, "size {} is outside 0..{}", size, kMaxElements);
  return static_cast<std::int32_t>(size);
}

int resolve_axis(std::int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::string to_string(std::span<const std::int32_t> sizes) {
  std::string text;
  for (const std::int32_t size : sizes) text += fmt::format("{}{}", text.empty() ? "" : ", ", size);
  return "[" + text + "]";
}

}  // namespace hone
