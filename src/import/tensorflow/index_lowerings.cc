// Operators that search, count, or write at indices.

#include <algorithm>

#include "import/formulas/ordering.h"
#include "import/formulas/sampling.h"
#include "import/formulas/scatter.h"
#include "import/tensorflow/lowering.h"
#include "ops/schema/tensor_keys.h"

namespace hone::tensorflow {
namespace {

using namespace build;

Lowering tensor_scatter(Scatter how) {
  return [how](const Call& call) { return scatter(call[0], call[1], call[2], how); };
}

Terms unique(const Call& call) {
  const Terms found = call.emitter.emit({.op = Op::UNIQUE}, {call[0]},
                                        {{call[0].type(), Sizes{kOpenSize}}, {DataType::kInt32, call[0].sizes()}});
  const Term counts = by_segments(Op::UNSORTED_SEGMENT_SUM, filled_like(found[1], 1), found[1], size_of(found[0], 0));
  const DataType type = call.node.type("out_idx", DataType::kInt32);
  return {found[0], cast(found[1], type), cast(counts, type)};
}

Term bucketize(const Call& call) {
  return call.emitter.apply(Op::BUCKETIZE, {call[0]}, Options().set(opt::boundaries, call.node.reals("boundaries")),
                            DataType::kInt32);
}

Lowering bound(bool is_upper) {
  return [is_upper](const Call& call) {
    return cast(search_sorted(call[0], call[1], is_upper), call.node.type("out_type", DataType::kInt32));
  };
}

/// Of a vector, or of each row of a matrix. Values that are not below the size are dropped.
Term count_bins(const Call& call, const Term& values) {
  const Term size = as_scalar(int32(call[1]));
  const bool has_rows = values.rank() == 2;
  const Term rows = has_rows ? size_of(values, 0) : call.emitter.scalar(1, DataType::kInt32);
  const Term bins = int32(minimum(values, cast(size, values.type())));
  const Term places = as_vector(select(less(bins, size), has_rows ? bins + indices_along(values, 0) * size : bins, -1));
  const bool is_weighted = element_count(call[2].shape()) != 0;
  const Term ones = filled_like(places, 1);
  Term counts = is_weighted ? scatter(fill(expand_dims(rows * size, 0), call.emitter.scalar(0, call[2].type())),
                                      expand_dims(maximum(places, 0), 1),
                                      select(less(places, 0), 0, as_vector(call[2])), Scatter::kAdd)
                            : cast(by_segments(Op::UNSORTED_SEGMENT_SUM, ones, places, rows * size), call[2].type());
  if (call.node.integer("binary_output") != 0) counts = minimum(counts, 1);
  return has_rows ? reshape(counts, stack({rows, size}, 0)) : counts;
}

Term sparse_to_dense(const Call& call) {
  const Term tuples = call[0].rank() == 2 ? call[0] : reshape(call[0], Shape{-1, 1});
  return scatter(fill(call[1], call[3]), tuples, broadcast_to(call[2], shape_vector(tuples, 0, 1)), Scatter::kReplace);
}

Term stitch(const Call& call) {
  const std::size_t count = call.inputs.size() / 2;
  Terms indices;
  Terms rows;
  for (std::size_t part = 0; part < count; ++part) {
    indices.push_back(as_vector(call[part]));
    rows.push_back(merge_axes(call[count + part], 0, call[part].rank()));
  }
  const Term all = concat(indices, 0);
  const Term data = concat(rows, 0);
  const Term sizes = concat({reduce(Op::REDUCE_MAX, all, {0}, true) + 1, shape_vector(data, 1)}, 0);
  return scatter(fill(sizes, call.emitter.scalar(0, data.type())), expand_dims(all, 1), data, Scatter::kReplace);
}

Terms partition(const Call& call) {
  constexpr int kMostParts = 4096;
  const std::int32_t count = call.option("num_partitions");
  require(count > 0 && count <= kMostParts, "it cannot make {} parts", count);
  const Term rows = merge_axes(call[0], 0, call[1].rank());
  Terms parts;
  for (int part = 0; part < count; ++part) {
    const Term chosen = apply_open(Op::WHERE, {equal(as_vector(call[1]), part)}, DataType::kInt64, 2);
    parts.push_back(gather(rows, as_vector(chosen), 0));
  }
  return parts;
}

/// Of segments whose numbers ascend; an empty one gives 0. The sum is divided by this power of the count.
Term sorted_segments(Op op, const Term& rows, const Term& numbers, double power) {
  const Term count = maximum(reduce(Op::REDUCE_MAX, int32(numbers), {0}, false), -1) + 1;
  const Term totals = by_segments(op, rows, numbers, count);
  const Term sizes =
      along_axis(by_segments(Op::UNSORTED_SEGMENT_SUM, filled_like(int32(numbers), 1), numbers, count), totals, 0);
  if (power == 0) return select(equal(sizes, 0), 0, totals);
  const Term divisors = cast(maximum(sizes, 1), rows.type());
  return totals / (power == 1 ? divisors : sqrt(divisors));
}

Lowering dense_segments(Op op, double power = 0) {
  return [=](const Call& call) { return sorted_segments(op, call[0], call[1], power); };
}

Lowering sparse_segments(double power) {
  return [=](const Call& call) {
    return sorted_segments(Op::UNSORTED_SEGMENT_SUM, gather(call[0], call[1], 0), call[2], power);
  };
}

}  // namespace

Term look_up(const Term& keys, const Term& values, const Term& wanted, const Term& otherwise) {
  Emitter& emitter = keys.emitter();
  require(keys.rank() == 1 && keys.shape() == values.shape() && !is_float(keys.type()),
          "its table must have a value for each integer key");
  const Ints listed = keys.ints("its keys");
  if (listed.empty()) return fill(shape_vector(wanted), otherwise);
  Ints order = count_from(0, std::ssize(listed));
  std::ranges::sort(order, {}, [&](std::int64_t at) { return listed[at]; });
  const Term sorted = gather(keys, emitter.ints(order), 0);
  const Term flat = as_vector(wanted);
  const Term below = search_sorted(expand_dims(sorted, 0), expand_dims(flat, 0), false);
  const Term places = minimum(squeeze(below, {0}), size_of(keys, 0) - 1);
  const Term found = gather(gather(values, emitter.ints(order), 0), places, 0);
  return reshape(select(equal(gather(sorted, places, 0), flat), found, otherwise), shape_vector(wanted));
}

Lowerings index_lowerings() {
  using C = const Call&;
  return {
      {"Bincount", [](C call) { return count_bins(call, as_vector(call[0])); }},
      {"Bucketize", bucketize},
      {"DenseBincount", [](C call) { return count_bins(call, call[0]); }},
      {"DynamicPartition", partition},
      {"DynamicStitch", stitch},
      {"InvertPermutation", [](C call) { return cast(top_k(call[0], size_of(call[0], 0), false)[1], call[0].type()); }},
      {"LowerBound", bound(false)},
      {"ParallelDynamicStitch", stitch},
      {"ScatterNd", [](C call) { return scatter_into_zeros(call[0], call[1], call[2]); }},
      {"SegmentMax", dense_segments(Op::UNSORTED_SEGMENT_MAX)},
      {"SegmentMean", dense_segments(Op::UNSORTED_SEGMENT_SUM, 1)},
      {"SegmentMin", dense_segments(Op::UNSORTED_SEGMENT_MIN)},
      {"SparseSegmentMean", sparse_segments(1)},
      {"SparseSegmentSqrtN", sparse_segments(0.5)},
      {"SparseSegmentSum", sparse_segments(0)},
      {"SparseToDense", sparse_to_dense},
      {"TensorScatterAdd", tensor_scatter(Scatter::kAdd)},
      {"TensorScatterMax", tensor_scatter(Scatter::kLargest)},
      {"TensorScatterMin", tensor_scatter(Scatter::kLeast)},
      {"TensorScatterSub", [](C call) { return scatter(call[0], call[1], -call[2], Scatter::kAdd); }},
      {"TensorScatterUpdate", tensor_scatter(Scatter::kReplace)},
      {"Unique", unique},
      {"UniqueWithCounts", unique},
      {"UpperBound", bound(true)},
  };
}

}  // namespace hone::tensorflow
