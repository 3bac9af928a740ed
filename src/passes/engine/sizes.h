// Sizes and axes as the passes may rely on them. Where a size is open, a tensor's `shape` holds only a stand-in.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "graph/graph.h"
#include "graph/open_shape.h"

namespace hone {

/// With kUnknownSize wherever another input, or other data, may give another size.
inline Shape sure_shape(const Tensor& tensor) {
  if (tensor.size_depends_on_data) return Shape(tensor.shape.size(), kUnknownSize);
  return open_shape(tensor);
}

inline bool has_rank(const Tensor& tensor) { return !tensor.size_depends_on_data || !tensor.shape.empty(); }

/// A product of sizes: that of the known ones, and how many are open.
struct Extent {
  std::int64_t known = 1;
  int open = 0;

  static Extent of(const Shape& shape, int first, int last) {
    Extent extent;
    for (int axis = first; axis < last; ++axis)
      extent = extent * (shape[axis] == kUnknownSize ? Extent{1, 1} : Extent{shape[axis]});
    return extent;
  }
  static Extent of(const Shape& shape) { return of(shape, 0, rank_of(shape)); }

  Extent operator*(const Extent& other) const {
    return {std::min(known * other.known, kMaxElements + 1), open + other.open};
  }
  bool operator==(const Extent&) const = default;
};

/// Whether a RESHAPE to constant sizes can give the shape, with -1 for an open size.
inline bool is_statable(const Shape& shape) {
  const Extent extent = Extent::of(shape);
  return extent.open == 0 || (extent.open == 1 && extent.known > 0);
}

/// No open size of such a tensor can be larger, since its elements are limited.
inline std::int64_t largest_open_size(const Shape& shape) {
  return kMaxElements / std::max<std::int64_t>(Extent::of(shape).known, 1);
}

/// As TRANSPOSE takes it: axis i of the result is axis order[i] of the input.
using AxisOrder = std::vector<std::int32_t>;

inline AxisOrder natural_order(int rank) {
  AxisOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

/// Of a shape, this is the transposed shape; of an order, the order of two transposes in a row.
template <class T>
std::vector<T> reordered(const std::vector<T>& values, const AxisOrder& order) {
  std::vector<T> result;
  result.reserve(order.size());
  for (const std::int32_t axis : order) result.push_back(values[axis]);
  return result;
}

inline AxisOrder inverse_of(const AxisOrder& order) {
  AxisOrder inverse(order.size());
  for (int axis = 0; axis < rank_of(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

/// Whether a transpose leaves every element in its place.
inline bool moves_only_ones(const Shape& shape, AxisOrder order) {
  std::erase_if(order, [&](std::int32_t axis) { return shape[axis] == 1; });
  return std::ranges::is_sorted(order);
}

/// With ones in front, as broadcasting sees it.
inline Shape raised(Shape shape, int rank) {
  shape.insert(shape.begin(), std::max(rank - rank_of(shape), 0), 1);
  return shape;
}

}  // namespace hone
