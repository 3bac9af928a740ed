// A tensor as a strided view of another, so that reshapes, transposes and slices need no copy of their own.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ops/layout/block_copy.h"
#include "ops/schema/node_view.h"

namespace hone {

/// Walking `sizes` in order gives a tensor's elements in order. They are the tensor's axes only by chance: one may
/// span several axes, or a part of one.
struct View {
  Shape sizes;
  Placement from;

  static View dense(const Shape& shape) { return {shape, {dense_strides(shape)}}; }
  /// Whether it is the first elements of its source, in order.
  bool is_prefix() const;
  /// With the fewest sizes.
  View merged() const;
  /// This view is of a tensor that is itself `inner` of a third. Nothing if no strides describe both together.
  std::optional<View> through(const View& inner) const;
};

/// A batch of matrices, in elements.
struct Matrices {
  std::vector<std::int64_t> starts;
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 0;

  /// Nothing if the view's rows or columns are not evenly spaced. It must not be empty.
  static std::optional<Matrices> of(const View& view, int rows, int columns);
  Matrices transposed() const { return {starts, column_stride, row_stride}; }
  /// The matrices at these positions of the batch.
  Matrices select(std::span<const std::int64_t> positions) const;
};

/// For each position of `batch`, the position of `shape` that is broadcast to it.
std::vector<std::int64_t> broadcast_positions(const Shape& shape, const Shape& batch);

struct ViewOf {
  TensorId source;
  View view;
};

/// An output of a node that only reshapes, transposes, slices, splits or broadcasts one input; otherwise nothing.
std::optional<ViewOf> output_view(const NodeView& node, TensorId output);

/// Of input 0 of a SLICE or a STRIDED_SLICE, and of a TRANSPOSE. Their families define them.
View slice_view(const NodeView& node);
View transpose_view(const NodeView& node);

}  // namespace hone
