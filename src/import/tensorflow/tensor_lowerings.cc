// Operators that move elements, make them, or ask for sizes.

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "import/tensorflow/lowering.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/tensor_keys.h"

namespace hone::tensorflow {
namespace {

using namespace build;

/// Entries [first, first + 1) of a vector, as INT32.
Term entry(const Term& vector, std::int64_t index) { return int32(slice(vector, 0, index, index + 1)); }

/// A bound past 32 bits means "to the end".
Term bound(const Term& vector, std::int64_t index) {
  const Term one = slice(vector, 0, index, index + 1);
  if (one.is_constant()) return one.emitter().ints(one.ints());
  return int32(one.type() == DataType::kInt64 && !one.entries() ? clamp(one, -kToEnd, kToEnd) : one);
}

/// Written out with one entry for each axis of the input, since not every runtime takes an ellipsis or new axes.
Term strided_slice(const Call& call) {
  const Term& x = call[0];
  const Ints strides = call[3].ints("its strides");
  require(std::ssize(strides) <= 2 * kMaxRank, "it has {} strides", strides.size());
  const auto mask = [&](std::string_view key) {
    return static_cast<std::uint64_t>(call.node.integer(key)) & ((std::uint64_t{1} << strides.size()) - 1);
  };
  const auto is_set = [&](std::string_view key, int index) { return ((mask(key) >> index) & 1U) != 0; };
  const auto indexed = std::ssize(strides) - std::popcount(mask("ellipsis_mask") | mask("new_axis_mask"));
  require(indexed <= x.rank() && std::popcount(mask("ellipsis_mask")) <= 1, "it indexes more axes than its input has");

  Terms begins(x.rank(), call.emitter.ints({0}));
  Terms ends = begins;
  Ints steps(x.rank(), 1);
  const std::int32_t all = (1 << x.rank()) - 1;
  std::int32_t from_start = all;
  std::int32_t to_end = all;
  std::int32_t shrunk = 0;
  Sizes sizes = x.sizes();
  Ints new_axes;
  for (int index = 0, axis = 0; index < std::ssize(strides); ++index) {
    if (is_set("ellipsis_mask", index)) {
      axis += x.rank() - static_cast<int>(indexed);
      continue;
    }
    if (is_set("new_axis_mask", index)) {
      new_axes.push_back(axis - std::popcount(static_cast<unsigned>(shrunk)) + std::ssize(new_axes));
      continue;
    }
    const std::int32_t bit = 1 << axis;
    if (is_set("shrink_axis_mask", index)) shrunk |= bit;
    if ((shrunk & bit) != 0 || !is_set("begin_mask", index)) from_start &= ~bit;
    if ((shrunk & bit) != 0 || !is_set("end_mask", index)) to_end &= ~bit;
    if ((from_start & bit) == 0) begins[axis] = bound(call[1], index);
    if ((to_end & bit) == 0) ends[axis] = bound(call[2], index);
    if ((shrunk & bit) == 0) steps[axis] = strides[index];
    if ((from_start & to_end & bit) == 0 || std::abs(std::clamp<std::int64_t>(steps[axis], -2, 2)) != 1)
      sizes[axis] = kOpenSize;
    ++axis;
  }
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    if ((shrunk & (1 << axis)) != 0) sizes.erase(sizes.begin() + axis);
  }

  Term result = x;
  if ((from_start & to_end) != all || steps != Ints(x.rank(), 1)) {
    Node node{.op = Op::STRIDED_SLICE};
    node.options.set(opt::begin_mask, from_start).set(opt::end_mask, to_end).set(opt::shrink_mask, shrunk);
    const Terms inputs = {x, concat(begins, 0), concat(ends, 0), call.emitter.ints(steps)};
    result = call.emitter.emit(node, inputs, {{x.type(), sizes}})[0];
  }
  for (const std::int64_t axis : new_axes) result = expand_dims(result, axis);
  return result;
}

Term slice_by_size(const Call& call) {
  const Term& x = call[0];
  if (x.rank() == 0) return x;
  Sizes sizes = call[2].entries().value_or(Sizes(x.rank(), kOpenSize));
  require(std::ssize(sizes) == x.rank(), "it has {} sizes for {} axes", sizes.size(), x.rank());
  const Sizes begins = call[1].entries().value_or(Sizes(x.rank(), kOpenSize));
  for (std::size_t axis = 0; axis < std::min(sizes.size(), begins.size()); ++axis) {
    if (sizes[axis] == Size{-1}) sizes[axis] = begins[axis] == Size{0} ? x.sizes()[axis] : kOpenSize;
  }
  return call.emitter.emit({.op = Op::SLICE}, {x, int32(call[1]), int32(call[2])}, {{x.type(), sizes}})[0];
}

Term squeeze_ones(const Call& call) {
  Ints axes = call.node.integers("squeeze_dims");
  const Shape shape = call[0].shape();
  if (!axes.empty()) return squeeze(call[0], axes);
  require(is_known(shape), "it names no axes, so its rank depends on open sizes; fix them with --input-shape");
  for (int axis = 0; axis < rank_of(shape); ++axis) {
    if (shape[axis] == 1) axes.push_back(axis);
  }
  return squeeze(call[0], axes);
}

Term gather_along(const Call& call, std::int64_t axis) {
  const std::int32_t batch_axes = call.option("batch_dims");
  return gather(call[0], call[1], axis, batch_axes < 0 ? batch_axes + call[1].rank() : batch_axes);
}

Term make_range(const Call& call) {
  const auto is = [&](std::size_t index, float value) {
    return call[index].is_constant() && call[index].floats() == std::vector{value};
  };
  if (!is_float(call[0].type()) && is(0, 0) && is(2, 1)) return range(call[1]);
  return apply_open(Op::RANGE, {call[0], call[1], call[2]}, call[0].type(), 1);
}

Term tile(const Call& call) {
  const Term& x = call[0];
  const Sizes counts = call[1].entries().value_or(Sizes(x.rank(), kOpenSize));
  require(std::ssize(counts) == x.rank(), "it has {} counts for {} axes", counts.size(), x.rank());
  if (counts == Sizes(x.rank(), Size{1})) return x;
  Sizes sizes = x.sizes();
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis].is_known() && counts[axis].is_known()) {
      sizes[axis].value = to_size(sizes[axis].value * to_size(counts[axis].value));
    } else if (counts[axis] != Size{1}) {
      sizes[axis] = sizes[axis] == Size{1} ? counts[axis] : kOpenSize;
    }
  }
  return call.emitter.emit({.op = Op::TILE}, {x, int32(call[1])}, {{x.type(), sizes}})[0];
}

/// Keeps the sizes of the axes that are not padded, where the other amounts come only in the run.
Term pad_with(const Call& call, const Term& value) {
  Term padded = pad(call[0], call[1], value);
  const std::optional<Sizes> cells = call[1].entries();
  if (call[1].is_constant() || !cells || std::ssize(*cells) != 2 * std::ssize(padded.shape())) return padded;
  Terms sizes;
  for (int axis = 0; axis < padded.rank(); ++axis) {
    const auto at = 2 * static_cast<std::size_t>(axis);
    const bool is_kept = (*cells)[at] == Size{0} && (*cells)[at + 1] == Size{0};
    sizes.push_back(shape_vector(is_kept ? call[0] : padded, axis, axis + 1));
  }
  return reshape(padded, concat(sizes, 0));
}

Term mirror_pad(const Call& call) {
  const Mirror mode = call.node.text("mode") == "SYMMETRIC" ? Mirror::kSymmetric : Mirror::kReflect;
  return apply_open(Op::MIRROR_PAD, {call[0], int32(call[1])}, call[0].type(), call[0].rank(),
                    Options().set(opt::mirror, mode));
}

Term one_hot(const Call& call) {
  const Term indices = call[0].type() == DataType::kInt64 ? call[0] : int32(call[0]);
  const Options options = Options().set(opt::axis, call.option("axis", -1));
  return apply_open(Op::ONE_HOT, {indices, call[1], call[2], call[3]}, call[2].type(), indices.rank() + 1, options);
}

Term reverse_axes(const Call& call) {
  Term x = call[0];
  for (const std::int64_t axis : call[1].ints("its axes")) x = reverse(x, axis);
  return x;
}

Term reverse_sequence(const Call& call) {
  Options options;
  options.set(opt::sequence_axis, call.option("seq_dim")).set(opt::batch_axis, call.option("batch_dim"));
  return call.emitter.apply(Op::REVERSE_SEQUENCE, {call[0], call[1]}, options);
}

Term roll(const Call& call) {
  Term x = call[0];
  const Term shifts = reshape(call[1], Shape{-1});
  std::int64_t index = 0;
  for (const std::int64_t axis : call[2].ints("its axes")) {
    const Term size = size_of(x, axis);
    x = gather(x, binary(Op::FLOOR_MOD, range(size) - entry(shifts, index++), size), axis);
  }
  return x;
}

Term band_part(const Call& call) {
  const Term& x = call[0];
  const Term above = indices_along(x, -1) - indices_along(x, -2);
  const auto is_within = [](const Term& distance, const Term& limit) {
    return binary(Op::LOGICAL_OR, less(limit, 0), binary(Op::LESS_EQUAL, distance, int32(limit)));
  };
  return select(both(is_within(-above, call[1]), is_within(above, call[2])), x, 0);
}

Term main_diagonal(const Call& call) {
  const bool is_plain =
      call.inputs.size() == 1 || (call[1].ints("its diagonal") == Ints{0} && call[2].ints() == Ints{-1} &&
                                  call[3].ints() == Ints{-1} && call[4].floats() == std::vector<float>{0});
  require(is_plain, "only a square matrix with a main diagonal among zeros is supported");
  return call.emitter.apply(Op::MATRIX_DIAG, {call[0]});
}

Term set_diagonal(const Call& call) {
  require(call.inputs.size() == 2 || call[2].ints("its diagonal") == Ints{0}, "only the main diagonal is supported");
  return call.emitter.apply(Op::MATRIX_SET_DIAG, {call[0], call[1]});
}

Term take_diagonal(const Call& call) {
  require(call.inputs.size() == 1 || call[1].ints("its diagonal") == Ints{0}, "only the main diagonal is supported");
  const Term& x = call[0];
  const Term places = range(minimum(size_of(x, -1), size_of(x, -2))) * (size_of(x, -1) + 1);
  return gather(merge_axes(x, x.rank() - 2, x.rank()), places, -1);
}

Term evenly_spaced(const Call& call) {
  const Term steps = cast(maximum(call[2] - 1, 1), call[0].type());
  return call[0] + cast(range(call[2]), call[0].type()) * ((call[1] - call[0]) / steps);
}

Lowering blocks(Op op) {
  return [op](const Call& call) {
    const std::string_view format = call.node.text("data_format", "NHWC");
    require(format == "NHWC" || format == "NCHW", "data_format {} is not supported", quote(format));
    const int channels = format == "NCHW" ? 1 : -1;
    const Options options = Options().set(opt::block_size, call.option("block_size"));
    return move_axis(call.emitter.apply(op, {move_axis(call[0], channels, -1)}, options), -1, channels);
  };
}

Lowering batch_blocks(Op op) {
  return [op](const Call& call) {
    const Term& x = call[0];
    Sizes sizes = x.sizes();
    const std::int32_t moved = call[1].size(0);
    require(moved >= 0 && moved < x.rank(), "its block does not fit its input");
    std::fill_n(sizes.begin(), moved + 1, kOpenSize);
    return call.emitter.emit({.op = op}, {x, int32(call[1]), int32(call[2])}, {{x.type(), sizes}})[0];
  };
}

/// The older operators have one size for both axes of a block, as an attribute.
Lowering square_blocks(Op op) {
  return [op](const Call& call) {
    const Term block = call.emitter.ints(Ints(2, call.option("block_size")));
    return batch_blocks(op)({call.node, call.emitter, {call[0], block, call[1]}});
  };
}

Term where(const Call& call) {
  const Result result{DataType::kInt64, Sizes{kOpenSize, {call[0].rank()}}};
  return call.emitter.emit({.op = Op::WHERE}, {call[0]}, {result})[0];
}

Term join(const Call& call, std::size_t axis) {
  const std::int64_t along = call.integer(axis, "its axis");
  Terms parts = call.inputs;
  parts.erase(parts.begin() + static_cast<std::ptrdiff_t>(axis));
  return concat(parts, along);
}

std::int32_t part_count(const Call& call, std::string_view key) {
  constexpr int kMostParts = 1 << 16;
  const std::int32_t count = call.option(key);
  require(count > 0 && count <= kMostParts, "it cannot make {} parts", count);
  return count;
}

Terms split_evenly(const Call& call) {
  const std::int32_t count = part_count(call, "num_split");
  return split(call[1], call.integer(0, "its axis"), count);
}

Terms unpack(const Call& call) {
  const std::int32_t count = part_count(call, "num");
  const int axis = resolve_axis(call.option("axis"), call[0].rank());
  // The count settles an open size.
  return unstack(split_axis(call[0], axis, {count}), axis);
}

Term as_out_type(const Call& call, const Term& x) { return cast(x, call.node.type("out_type", DataType::kInt32)); }

Terms shapes(const Call& call) {
  Terms results;
  for (const Term& x : call.inputs) results.push_back(as_out_type(call, shape_vector(x)));
  return results;
}

Term element_total(const Call& call) {
  Term total = call.emitter.scalar(1, DataType::kInt32);
  for (int axis = 0; axis < call[0].rank(); ++axis) total = total * size_of(call[0], axis);
  return as_out_type(call, total);
}

/// A scalar stands for a vector of one size.
Term size_list(const Term& sizes) { return sizes.rank() == 0 ? expand_dims(sizes, 0) : sizes; }

}  // namespace

Lowerings tensor_lowerings() {
  using C = const Call&;
  return {
      {"BatchToSpace", square_blocks(Op::BATCH_TO_SPACE_ND)},
      {"BatchToSpaceND", batch_blocks(Op::BATCH_TO_SPACE_ND)},
      {"Bitcast", [](C call) { return call.emitter.apply(Op::BITCAST, {call[0]}, {}, call.node.type("type")); }},
      {"BroadcastArgs",
       [](C call) {
         return call.emitter.apply(Op::BROADCAST_ARGS, {call[0], call[1]});
       }},
      {"BroadcastTo", [](C call) { return broadcast_to(call[0], call[1]); }},
      {"Concat", [](C call) { return join(call, 0); }},
      {"ConcatV2", [](C call) { return join(call, call.inputs.size() - 1); }},
      {"DepthToSpace", blocks(Op::DEPTH_TO_SPACE)},
      {"Empty", [](C call) { return fill(call[0], call.emitter.scalar(0, call.node.type("dtype"))); }},
      {"ExpandDims", [](C call) { return expand_dims(call[0], call.integer(1, "its axis")); }},
      {"Fill", [](C call) { return fill(size_list(call[0]), call[1]); }},
      {"Gather", [](C call) { return gather_along(call, 0); }},
      {"GatherNd",
       [](C call) {
         return call.emitter.apply(Op::GATHER_ND, {call[0], call[1]});
       }},
      {"GatherV2", [](C call) { return gather_along(call, call.integer(2, "its axis")); }},
      {"LinSpace", evenly_spaced},
      {"MatrixBandPart", band_part},
      {"MatrixDiag", main_diagonal},
      {"MatrixDiagPart", take_diagonal},
      {"MatrixDiagPartV2", take_diagonal},
      {"MatrixDiagPartV3", take_diagonal},
      {"MatrixDiagV2", main_diagonal},
      {"MatrixDiagV3", main_diagonal},
      {"MatrixSetDiag", set_diagonal},
      {"MatrixSetDiagV2", set_diagonal},
      {"MatrixSetDiagV3", set_diagonal},
      {"MirrorPad", mirror_pad},
      {"OneHot", one_hot},
      {"OnesLike", [](C call) { return filled_like(call[0], 1); }},
      {"Pack", [](C call) { return stack(call.inputs, call.option("axis")); }},
      {"Pad", [](C call) { return pad_with(call, {}); }},
      {"PadV2", [](C call) { return pad_with(call, call[2]); }},
      {"Range", make_range},
      {"Rank", [](C call) { return call.emitter.scalar(call[0].rank(), DataType::kInt32); }},
      {"ReadVariableOp", [](C call) { return call[0]; }},
      {"Reshape", [](C call) { return reshape(call[0], size_list(call[1])); }},
      {"ResourceGather", [](C call) { return gather_along(call, call.option("batch_dims")); }},
      {"ResourceGatherNd",
       [](C call) {
         return call.emitter.apply(Op::GATHER_ND, {call[0], call[1]});
       }},
      {"ReverseSequence", reverse_sequence},
      {"ReverseV2", reverse_axes},
      {"Roll", roll},
      {"Shape", shapes},
      {"ShapeN", shapes},
      {"Size", element_total},
      {"Slice", slice_by_size},
      {"SpaceToBatch", square_blocks(Op::SPACE_TO_BATCH_ND)},
      {"SpaceToBatchND", batch_blocks(Op::SPACE_TO_BATCH_ND)},
      {"SpaceToDepth", blocks(Op::SPACE_TO_DEPTH)},
      {"Split", split_evenly},
      {"SplitV", [](C call) { return split(call[0], call.integer(2, "its axis"), call[1]); }},
      {"Squeeze", squeeze_ones},
      {"StridedSlice", strided_slice},
      {"Tile", tile},
      {"Transpose", [](C call) { return transpose(call[0], call[1].ints("its order")); }},
      {"Unpack", unpack},
      {"VariableShape", shapes},
      {"Where", where},
      {"ZerosLike", [](C call) { return filled_like(call[0], 0); }},
  };
}

}  // namespace hone::tensorflow
