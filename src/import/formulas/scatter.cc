#include "import/formulas/scatter.h"

#include "passes/builder/scan.h"

namespace hone::build {
namespace {

using enum DataType;

/// For the 64-bit types, which the segment operators lack: one update after another.
Term one_by_one(const Term& rows, const Term& places, const Term& updates, Op op) {
  Emitter& emitter = rows.emitter();
  return scan(size_of(places, 0), {rows}, [&](const Term& turn, const Terms& now) {
    const Term place = element_at(places, turn);
    const Term row = binary(op, gather(now[0], place, 0), element_at(updates, turn));
    const Term corner = concat({expand_dims(place, 0), emitter.ints({0})}, 0);
    return Terms{emitter.apply(Op::DYNAMIC_UPDATE_SLICE, {now[0], expand_dims(row, 0), corner})};
  })[0];
}

}  // namespace

Term by_segments(Op op, const Term& rows, const Term& numbers, const Term& count) {
  require(rows.rank() >= numbers.rank(), "its segments have more axes than its data");
  Sizes sizes = rows.sizes();
  sizes.insert(sizes.erase(sizes.begin(), sizes.begin() + numbers.rank()),
               count.entries().value_or(Sizes{kOpenSize})[0]);
  const Term working = is_float(rows.type()) ? as_real(rows) : bit_width(rows.type()) < 32 ? cast(rows, kInt32) : rows;
  return cast(rows.emitter().emit({.op = op}, {working, narrow(numbers), narrow(count)}, {{working.type(), sizes}})[0],
              rows.type());
}

Term scatter_into_zeros(const Term& indices, const Term& updates, const Term& sizes) {
  require(sizes.rank() == 1 && sizes.size(0) >= 0 && sizes.size(0) <= kMaxRank, "its shape must have a known length");
  const Result result{updates.type(), sizes.entries().value_or(Sizes(sizes.size(0), kOpenSize))};
  return updates.emitter().emit({.op = Op::SCATTER_ND}, {cast(indices, kInt32), updates, cast(sizes, kInt32)},
                                {result})[0];
}

// Each tuple names a row of the data, once that is seen as a matrix.
Term scatter(const Term& x, const Term& tuples, const Term& updates, Scatter how) {
  Emitter& emitter = x.emitter();
  const int depth = tuples.size(-1);
  require(depth > 0 && depth <= x.rank(), "its indices must have a known length that fits its input");
  if (element_count(updates.shape()) == 0) return x;
  const Terms columns = unstack(reshape(narrow(tuples), Shape{-1, depth}), 1);
  Term places = columns[0];
  for (int axis = 1; axis < depth; ++axis) places = places * size_of(x, axis) + columns[axis];
  const Term rows = merge_axes(merge_axes(x, depth, x.rank()), 0, depth);
  const Term count = size_of(rows, 0);
  const Term fresh = reshape(updates, concat({emitter.ints({-1}), shape_vector(rows, 1)}, 0));
  const Term last = by_segments(Op::UNSORTED_SEGMENT_MAX, range(size_of(places, 0)), places, count);
  if (how == Scatter::kReplace)
    return reshape(gather(concat({rows, fresh}, 0), select(less(last, 0), range(count), last + count), 0),
                   shape_vector(x));

  std::pair ops(Op::ADD, Op::UNSORTED_SEGMENT_SUM);
  if (how == Scatter::kMultiply) ops = {Op::MUL, Op::UNSORTED_SEGMENT_PROD};
  if (how == Scatter::kLargest) ops = {Op::MAXIMUM, Op::UNSORTED_SEGMENT_MAX};
  if (how == Scatter::kLeast) ops = {Op::MINIMUM, Op::UNSORTED_SEGMENT_MIN};
  Term changed;
  if (x.type() == kInt64 && ops.first == Op::ADD) {
    changed = rows + scatter_into_zeros(expand_dims(places, 1), fresh, shape_vector(rows));
  } else if (bit_width(x.type()) == 64 || x.type() == kUInt32) {
    changed = one_by_one(rows, places, fresh, ops.first);
  } else {
    changed = binary(ops.first, rows, by_segments(ops.second, fresh, places, count));
  }
  if (how == Scatter::kMean) {
    require(is_float(x.type()), "the mean of integers is not supported");
    changed = changed /
              cast(expand_dims(by_segments(Op::UNSORTED_SEGMENT_SUM, places * 0 + 1, places, count) + 1, 1), x.type());
  }
  return reshape(select(less(expand_dims(last, 1), 0), rows, changed), shape_vector(x));
}

}  // namespace hone::build
