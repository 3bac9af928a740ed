// Operators that read or write at indices, or that find some.

#include <cmath>

#include "import/formulas/ordering.h"
#include "import/formulas/scatter.h"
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

Term scatter_as_stated(const Call& call, const Term& tuples) {
  using enum Scatter;
  static const std::map<std::string_view, Scatter> kinds = {{"none", kReplace}, {"add", kAdd},   {"mul", kMultiply},
                                                            {"max", kLargest},  {"min", kLeast}, {"mean", kMean}};
  return scatter(call[0], tuples, call[2],
                 kinds.at(call.choice("reduction", {"none", "add", "mul", "max", "min", "mean"})));
}

/// Each place of the cache takes the update that lands on it, if one does.
Term scatter_into_cache(const Call& call) {
  const Term cache = call[0];
  const int axis = resolve_axis(call.integer("axis", -2), cache.rank());
  require(axis > 0, "its axis must not be the batch");
  const Term starts = call[2] ? narrow(call[2]) : fill(shape_vector(cache, 0, 1), call.out.scalar(0, kInt32));
  const Term size = size_of(cache, axis);
  Term sources = range(size) - expand_dims(starts, 1);
  if (call.choice("mode", {"linear", "circular"}) == "circular") sources = floor_mod(sources, size);
  const Term is_written = both(less(-1, sources), less(sources, size_of(call[1], axis)));
  const Term taken = select(is_written, sources + size, range(size));
  return reshape(gather(concat({cache, call[1]}, axis), taken, axis, 1), shape_vector(cache));
}

Results unique(const Call& call) {
  const Term x = call.has("axis") ? call[0] : as_vector(call[0]);
  const Term rows = move_axis(x, call.integer("axis", 0), 0);
  const auto [firsts, counts, numbers] = distinct_rows(merge_axes(rows, 1, rows.rank()), call.flag("sorted", true));
  return Terms{gather(x, firsts, call.integer("axis", 0)), cast(firsts, kInt64), cast(numbers, kInt64),
               cast(counts, kInt64)};
}

Term scatter_elements(const Call& call) {
  return scatter_as_stated(call, index_tuples(call[0], call[1], call.integer("axis", 0)));
}

/// An empty tuple names all of the data.
Term replace_whole(const Call& call) {
  const Term tuples =
      fill(concat({shape_vector(call[1], 0, call[1].rank() - 1), call.out.ints({1})}, 0), call.out.scalar(0, kInt32));
  return squeeze(scatter_as_stated(call.with({expand_dims(call[0], 0), tuples, call[2]}), tuples), {0});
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
         return call[1].size(-1) == 0 ? replace_whole(call) : scatter_as_stated(call, wrap_tuples(call[0], call[1], 0));
       }},
      {"TensorScatter", scatter_into_cache},
      {"Unique", unique},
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
