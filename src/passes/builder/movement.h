// Moving the elements of terms, and asking for their sizes. Negative axes count from the end. What would change nothing
// makes no node. A vector of sizes is an INT32 or INT64 term.
#pragma once

#include <limits>

#include "passes/builder/emitter.h"

namespace hone::build {

inline constexpr std::int64_t kToEnd = std::numeric_limits<std::int32_t>::max();

/// first, first + 1, ... up to but without `last`.
Ints count_from(std::int64_t first, std::int64_t last);

/// The sizes of the axes [first, last), as INT32.
Term shape_vector(const Term& x, int first = 0, int last = kMaxRank);
/// A SHAPE node that reads this very term.
Term measure(const Term& x);
/// As an INT32 scalar.
Term size_of(const Term& x, std::int64_t axis);

/// The same bytes with another quantisation.
Term relabel(const Term& x, const Quantization& quantization);
/// The same bytes with one quantisation, or none, as the operands of a node that only moves them need.
Terms alike(Terms terms);

/// One size may be -1.
Term reshape(const Term& x, const Term& sizes);
Term reshape(const Term& x, const Shape& shape);
/// Makes the axes [first, last) one, which is new if there are none.
Term merge_axes(const Term& x, int first, int last);
inline Term as_vector(const Term& x) { return reshape(x, Shape{-1}); }
inline Term as_scalar(const Term& x) { return reshape(x, Shape()); }
/// Makes one axis several, of which one may be -1.
Term split_axis(const Term& x, int axis, const Ints& sizes);
Term expand_dims(const Term& x, std::int64_t axis);
Term squeeze(const Term& x, const Ints& axes);
Term transpose(const Term& x, const Ints& order);
Term move_axis(const Term& x, std::int64_t from, std::int64_t to);

Term concat(const Terms& parts, std::int64_t axis);
Term stack(const Terms& parts, std::int64_t axis);
Terms split(const Term& x, std::int64_t axis, int count);
Terms split(const Term& x, std::int64_t axis, const Term& sizes);
Terms unstack(const Term& x, std::int64_t axis);

/// As Python's x[begin:end:step] along one axis. Each bound is one element, which may be known only in the run.
struct AxisRange {
  std::int64_t axis;
  Term begin;
  Term end;
  std::int64_t step = 1;
};
Term slice(const Term& x, const std::vector<AxisRange>& ranges);
Term slice(const Term& x, std::int64_t axis, std::int64_t begin, std::int64_t end, std::int64_t step = 1);
/// Indices must not be negative; see wrap_indices().
Term gather(const Term& x, const Term& indices, std::int64_t axis, int batch_axes = 0);
/// Along axis 0, at a scalar index.
Term element_at(const Term& x, const Term& index);
/// `x` itself; the run fails unless the scalar condition holds.
Term only_if(const Term& condition, const Term& x);
/// Adds `size` to those that are negative.
Term wrap_indices(const Term& indices, const Term& size);
Term reverse(const Term& x, std::int64_t axis);

/// `cells` has the shape [rank, 2]. The value is 0 if it is absent.
Term pad(const Term& x, const Term& cells, const Term& value = {});
/// Along one axis.
Term pad(const Term& x, std::int64_t axis, std::int64_t before, std::int64_t after, const Term& value = {});
/// Puts zeros between the taps of a filter along one axis.
Term dilate(const Term& filter, int axis, std::int32_t dilation);

Term broadcast_to(const Term& x, const Term& sizes);
Term fill(const Term& sizes, const Term& value);
/// 0, 1, ... up to but without `count`, in its type.
Term range(const Term& count);
/// Each element's index along an axis of `x`, as INT32 of the same rank, with size 1 on the other axes.
Term indices_along(const Term& x, std::int64_t axis);

}  // namespace hone::build
