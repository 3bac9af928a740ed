// Operators that read or write at indices, or that find some.

#include <cmath>

#include "import/onnx/operator.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/tensor_keys.h"

namespace hone::onnx {
namespace {

/// Each class of each image is a node of its own.
constexpr std::int64_t kMaxSuppressions = 4096;

Term gather_wrapping(const Call& call) {
  const std::int64_t axis = call.integer("axis", 0);
  const Term indices = wrap_indices(call[1], size_of(call[0], axis));
  // A slice is a view, and passes see through it.
  if (indices.is_constant() && indices.rank() == 0 && call[0].rank() > 1) {
    const std::int64_t index = to_size(indices.ints()[0]);
    return squeeze(slice(call[0], axis, index, index + 1), {axis});
  }
  return gather(call[0], indices, axis);
}

/// The whole index of each element that `indices` names along one axis, on a new last axis.
Term index_tuples(const Term& x, const Term& indices, std::int64_t stated_axis) {
  require(indices.rank() == x.rank(), "its indices have rank {}, and its data {}", indices.rank(), x.rank());
  const int chosen = resolve_axis(stated_axis, x.rank());
  Terms parts;
  for (int axis = 0; axis < x.rank(); ++axis) {
    parts.push_back(axis == chosen ? wrap_indices(narrow(indices), size_of(x, axis))
                                   : broadcast_to(indices_along(indices, axis), shape_vector(indices)));
  }
  return stack(parts, -1);
}

Term wrap_tuples(const Term& x, const Term& tuples, int first_axis) {
  const int depth = tuples.size(-1);
  require(depth >= 0 && first_axis + depth <= x.rank(), "the last size of its indices must be known, and fit the data");
  return wrap_indices(narrow(tuples), shape_vector(x, first_axis, first_axis + depth));
}

Term gather_tuples(const Call& call) {
  const Term x = call[0];
  const int batch_axes = resolve_axis(call.integer("batch_dims", 0), call[1].rank());
  const Term tuples = wrap_tuples(x, call[1], batch_axes);
  const Term sizes = concat({shape_vector(tuples, 0, tuples.rank() - 1), call.out.ints({1})}, 0);
  Terms parts;
  for (int axis = 0; axis < batch_axes; ++axis) parts.push_back(broadcast_to(indices_along(tuples, axis), sizes));
  parts.push_back(tuples);
  return call.out.apply(Op::GATHER_ND, {x, concat(parts, -1)});
}

/// Each tuple names a row of the data, once that is seen as a matrix.
Term scatter(const Call& call, const Term& tuples) {
  const std::string_view reduction = call.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  Term x = call[0];
  const int depth = tuples.size(-1);
  if (element_count(call[2].shape()) == 0) return x;
  const Term listed = reshape(tuples, Shape{-1, depth});
  Term places = gather(listed, call.out.scalar(0, kInt32), 1);
  for (int axis = 1; axis < depth; ++axis)
    places = places * size_of(x, axis) + gather(listed, call.out.scalar(axis, kInt32), 1);
  const Term rows = merge_axes(merge_axes(x, depth, x.rank()), 0, depth);
  const Term updates = reshape(call[2], concat({call.out.ints({-1}), shape_vector(rows, 1)}, 0));
  const auto by_row = [&](Op op, const Term& values) {
    Sizes sizes = values.sizes();
    sizes[0] = rows.sizes()[0];
    const Term working = is_float(values.type()) ? values : narrow(values);
    return cast(call.out.emit({.op = op}, {working, places, size_of(rows, 0)}, {{working.type(), sizes}})[0],
                values.type());
  };
  const Term last = by_row(Op::UNSORTED_SEGMENT_MAX, range(size_of(places, 0)));
  if (reduction == "none") {
    const Term sources = select(less(last, 0), range(size_of(rows, 0)), last + size_of(rows, 0));
    return reshape(gather(concat({rows, updates}, 0), sources, 0), shape_vector(x));
  }
  Term changed;
  if (reduction == "add" || reduction == "mean") changed = rows + by_row(Op::UNSORTED_SEGMENT_SUM, updates);
  if (reduction == "mul") changed = rows * by_row(Op::UNSORTED_SEGMENT_PROD, updates);
  if (reduction == "max") changed = maximum(rows, by_row(Op::UNSORTED_SEGMENT_MAX, updates));
  if (reduction == "min") changed = minimum(rows, by_row(Op::UNSORTED_SEGMENT_MIN, updates));
  if (reduction == "mean") {
    require(is_float(x.type()), "the mean of integers is not supported");
    changed = changed / (by_row(Op::UNSORTED_SEGMENT_SUM, fill(shape_vector(updates), call.out.scalar(1))) + 1);
  }
  return reshape(select(less(expand_dims(last, 1), 0), rows, changed), shape_vector(x));
}

Term scatter_elements(const Call& call) {
  return scatter(call, index_tuples(call[0], call[1], call.integer("axis", 0)));
}

Term one_hot(const Call& call) {
  const Term depth = reshape(cast(call[1], kInt32), Shape());
  const Term indices = cast(call[0], kInt64);
  const Term is_on =
      equal(expand_dims(call.opset < 11 ? indices : wrap_indices(indices, depth), -1), cast(range(depth), kInt64));
  return move_axis(select(is_on, slice(call[2], 0, 1, 2), slice(call[2], 0, 0, 1)), -1, call.integer("axis", -1));
}

Term find_true(const Term& x) {
  require(x.rank() > 0, "a scalar is not supported");
  return x.emitter().apply(Op::WHERE, {cast(x, DataType::kBool)}, {}, kInt64);
}

Term compress(const Call& call) {
  const Term x = call.has("axis") ? call[0] : reshape(call[0], Shape{-1});
  return gather(x, reshape(find_true(call[1]), Shape{-1}), call.integer("axis", 0));
}

Term reverse_sequence(const Call& call) {
  Options options;
  options.set(opt::batch_axis, resolve_axis(call.integer("batch_axis", 1), 2));
  options.set(opt::sequence_axis, resolve_axis(call.integer("time_axis", 0), 2));
  return call.out.apply(Op::REVERSE_SEQUENCE, {call[0], cast(call[1], kInt32)}, options);
}

Term suppress(const Call& call) {
  Emitter& out = call.out;
  Term boxes = call[0];
  const Term scores = call[1];
  require(scores.rank() == 3 && scores.size(0) > 0 && scores.size(1) > 0,
          "the numbers of images and classes must be known");
  require(std::int64_t{scores.size(0)} * scores.size(1) <= kMaxSuppressions,
          "images times classes is past the limit of {}", kMaxSuppressions);
  if (call.flag("center_point_box")) {
    const Terms halves = split(boxes, 2, 2);
    boxes = concat({halves[0] - halves[1] * 0.5, halves[0] + halves[1] * 0.5}, 2);
  }
  const Term most = call[2]
                        ? cast(maximum(minimum(reshape(call[2], Shape()), cast(size_of(scores, 2), kInt64)), 0), kInt32)
                        : out.scalar(0, kInt32);
  // TFLite also suppresses a box whose overlap equals the threshold.
  const Term overlap = out.scalar(std::nextafter(static_cast<float>(call.number(3, "iou_threshold", 0)), 1.0F));
  const Term least = call[4] ? reshape(call[4], Shape()) : out.scalar(-kInfinity);
  const Terms images = unstack(boxes, 0);
  const Terms lists = unstack(merge_axes(scores, 0, 2), 0);
  Terms found;
  for (int list = 0; list < std::ssize(lists); ++list) {
    const int image = list / scores.size(1);
    require(image < std::ssize(images), "has fewer images of boxes than of scores");
    const Terms chosen = out.emit({.op = Op::NON_MAX_SUPPRESSION_V4},
                                  {images[image], lists[list], most, overlap, least}, {{kInt32}, {kInt32}});
    const Term rows = expand_dims(chosen[0], 1) * out.ints({0, 0, 1}) + out.ints({image, list % scores.size(1), 0});
    found.push_back(slice(rows, {{0, out.ints({0}), chosen[1]}}));
  }
  return cast(concat(found, 0), kInt64);
}

}  // namespace

Translations indexing_translations() {
  using C = const Call&;
  return {
      {"Gather", gather_wrapping},
      {"GatherElements",
       [](C call) {
         return call.out.apply(Op::GATHER_ND, {call[0], index_tuples(call[0], call[1], call.integer("axis", 0))});
       }},
      {"GatherND", gather_tuples},
      {"Scatter", scatter_elements},
      {"ScatterElements", scatter_elements},
      {"ScatterND",
       [](C call) {
         require(call[1].size(-1) != 0, "empty index tuples are not supported");
         return scatter(call, wrap_tuples(call[0], call[1], 0));
       }},
      {"OneHot", one_hot},
      {"NonZero",
       [](C call) {
         return transpose(find_true(call[0]), {1, 0});
       }},
      {"Compress", compress},
      {"ReverseSequence", reverse_sequence},
      {"NonMaxSuppression", suppress},
  };
}

}  // namespace hone::onnx
