// Constants and sizes, and operators that reshape, cut, join or pad.

#include <algorithm>

#include "import/onnx/operator.h"
#include "ops/schema/tensor_keys.h"

namespace hone::onnx {
namespace {

Term constant(const Call& call) {
  if (call.has("value")) return call.constant(call.attributes.at("value")->tensor.value_or(""));
  if (call.has("value_float")) return call.out.scalar(call.real("value_float", 0));
  if (call.has("value_int")) return call.out.constant({}, Ints{call.integer("value_int")});
  const auto as_vector = [&](const auto& values) { return call.out.constant({to_size(std::ssize(values))}, values); };
  if (call.has("value_floats")) return as_vector(call.reals("value_floats"));
  require(call.has("value_ints"), "strings and sparse tensors are not supported");
  return as_vector(call.ints("value_ints"));
}

Term shape(const Call& call) {
  const std::int64_t rank = call[0].rank();
  const auto place = [&](std::int64_t axis) {
    return static_cast<int>(std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  return cast(shape_vector(call[0], place(call.integer("start", 0)), place(call.integer("end", rank))), kInt64);
}

Term size(const Call& call) {
  if (call[0].rank() == 0) return call.out.scalar(1, kInt64);
  return cast(reduce(Op::REDUCE_PROD, shape_vector(call[0]), {0}, false), kInt64);
}

/// A 0 stands for the input's size on that axis. One that is computed from sizes is taken as it is.
Term reshape_copying_zeros(const Call& call) {
  const Term x = call[0];
  const Term target = call[1];
  require(target.rank() == 1, "its shape must be a vector");
  const std::optional<Sizes> entries = target.entries();
  const int count = target.size(0);
  if (call.flag("allowzero") || count <= 0 || (entries && std::ranges::count(*entries, Size{0}) == 0))
    return reshape(x, target);
  const Term own = cast(pad(shape_vector(x, 0, count), 0, 0, std::max(count - x.rank(), 0)), kInt64);
  if (!entries) return reshape(x, select(equal(target, 0), own, target));
  Terms sizes;
  for (int axis = 0; axis < count; ++axis) {
    const bool copies = (*entries)[axis] == Size{0};
    require(!copies || axis < x.rank(), "its shape copies axis {}, which the input lacks", axis);
    sizes.push_back(copies ? shape_vector(x, axis, axis + 1) : cast(slice(target, 0, axis, axis + 1), kInt32));
  }
  return reshape(x, concat(sizes, 0));
}

Term flatten(const Call& call) {
  const Term x = call[0];
  const std::int64_t stated = call.integer("axis", 1);
  const int axis = stated == x.rank() ? x.rank() : resolve_axis(stated, x.rank());
  const Term rows = merge_axes(x, axis, x.rank());
  return merge_axes(rows, 0, axis);
}

Term squeeze_listed(const Call& call) {
  if (call[1] || call.has("axes")) return squeeze(call[0], call.list("axes", 1));
  require(is_known(call[0].shape()),
          "without axes, the rank of its result depends on open sizes; fix the input shapes");
  return call.out.apply(Op::SQUEEZE, {call[0]});
}

Term unsqueeze(const Call& call) {
  Ints axes = call.list("axes", 1);
  Term x = call[0];
  require(std::ssize(axes) <= kMaxRank, "has {} axes; the limit is {}", axes.size(), kMaxRank);
  for (std::int64_t& axis : axes) axis = resolve_axis(axis, x.rank() + static_cast<int>(axes.size()));
  std::ranges::sort(axes);
  for (const std::int64_t axis : axes) x = expand_dims(x, axis);
  return x;
}

Term transpose_listed(const Call& call) {
  const Ints forward = count_from(0, call[0].rank());
  return transpose(call[0], call.ints("perm", {forward.rbegin(), forward.rend()}));
}

Results split_listed(const Call& call) {
  const Term x = call[0];
  const std::int64_t axis = call.integer("axis", 0);
  const int count = to_size(std::ssize(call.node.outputs));
  require(count > 0, "has no outputs");
  if (call[1] || call.has("split")) return split(x, axis, call[1] ? call[1] : call.out.ints(call.ints("split")));
  if (!call.has("num_outputs") || x.size(axis) % count == 0) return split(x, axis, count);
  // The last part is the smaller.
  Terms sizes(count, expand_dims((size_of(x, axis) + (count - 1)) / count, 0));
  sizes.back() = call.out.ints({-1});
  return split(x, axis, concat(sizes, 0));
}

Term slice_listed(const Call& call) {
  const Term begins = call[1] ? call[1] : call.out.ints(call.ints("starts"));
  const Term ends = call[2] ? call[2] : call.out.ints(call.ints("ends"));
  const std::int32_t count = begins.size(0);
  require(count >= 0 && count <= kMaxRank, "the number of its starts must be known, and at most {}", kMaxRank);
  const Ints axes = call[3] || call.has("axes") ? call.list("axes", 3) : count_from(0, count);
  const Ints steps = call[4] ? call[4].ints("'steps'") : Ints(count, 1);
  require(ends.shape() == Shape{count} && std::ssize(axes) == count && std::ssize(steps) == count,
          "its starts, axes and steps differ in number");
  std::vector<AxisRange> ranges;
  for (int index = 0; index < count; ++index) {
    Term begin = slice(begins, 0, index, index + 1);
    // Going backwards from before the start takes the first element here, and none in Python.
    const std::int32_t size = call[0].size(axes[index]);
    if (steps[index] < 0 && !(begin.is_constant() && begin.ints()[0] >= -1))
      begin = maximum(begin, 0 - cast(size_of(call[0], axes[index]), begin.type()));
    Term end = slice(ends, 0, index, index + 1);
    // Exporters spell "to the end" with any huge number, of which tf2onnx's is the smallest.
    if (size == kUnknownSize && end.is_constant() && end.ints()[0] >= 1'000'000'000) end = call.out.ints({kToEnd});
    ranges.push_back({axes[index], begin, end, std::clamp(steps[index], -kToEnd, kToEnd)});
  }
  return slice(call[0], ranges);
}

/// Both shapes broadcast.
Term expand(const Call& call) {
  const Term x = call[0];
  const int count = call[1].size(0);
  require(count >= 0 && count <= kMaxRank, "the length of its shape must be known, and at most {}", kMaxRank);
  const Term target = cast(call[1], kInt32);
  const Sizes wanted = target.entries().value_or(Sizes(count, call.out.open_size()));
  const Sizes own = x.sizes();
  Terms sizes = {shape_vector(x, 0, std::max(x.rank() - count, 0))};
  for (int index = 0; index < count; ++index) {
    const int axis = index + x.rank() - count;
    const Term stated = slice(target, 0, index, index + 1);
    if (axis < 0 || own[axis] == Size{1} || (wanted[index].is_known() && wanted[index].value != 1)) {
      sizes.push_back(stated);
    } else if (own[axis].is_known() || wanted[index] == Size{1} || wanted[index] == own[axis]) {
      sizes.push_back(shape_vector(x, axis, axis + 1));
    } else {
      sizes.push_back(select(equal(stated, 1), shape_vector(x, axis, axis + 1), stated));
    }
  }
  return broadcast_to(x, concat(sizes, 0));
}

Term tile(const Call& call) {
  Result result{call[0].type(), call[0].sizes()};
  const std::optional<Sizes> repeats = call[1].entries();
  for (int axis = 0; axis < call[0].rank(); ++axis) {
    Size& size = (*result.sizes)[axis];
    const Size count = repeats && axis < std::ssize(*repeats) ? (*repeats)[axis] : call.out.open_size();
    if (count != Size{1}) size = size == Size{1} ? count : call.out.open_size();
  }
  return call.out.emit({.op = Op::TILE}, {call[0], cast(call[1], kInt32)}, {result})[0];
}

/// For the modes that TFLite lacks, and for more than one reflection.
Term pad_by_gathering(const Term& x, int axis, std::int64_t before, std::int64_t after, std::string_view mode) {
  const Term size = size_of(x, axis);
  Term places = range(size + static_cast<double>(before + after)) - static_cast<double>(before);
  if (mode == "edge") places = minimum(maximum(places, 0), size - 1);
  if (mode == "wrap") places = binary(Op::FLOOR_MOD, places, size);
  if (mode == "reflect") {
    const Term period = maximum(size * 2 - 2, 1);
    places = binary(Op::FLOOR_MOD, places, period);
    places = minimum(places, period - places);
  }
  return gather(x, places, axis);
}

/// Of shape [2, rank].
Term padded_cells(const Call& call) {
  Term listed = reshape(call[1] ? cast(call[1], kInt32) : call.out.ints(call.ints("pads")), Shape{2, -1});
  if (!call[3]) return listed;
  const Ints axes = call[3].ints("'axes'");
  Ints columns(call[0].rank(), std::ssize(axes));
  for (int index = 0; index < std::ssize(axes); ++index) columns[resolve_axis(axes[index], call[0].rank())] = index;
  return gather(concat({listed, call.out.constant({2, 1}, Shape{0, 0})}, 1), call.out.ints(columns), 1);
}

Term pad_in_mode(const Call& call) {
  Term x = call[0];
  const int rank = x.rank();
  if (rank == 0) return x;
  const std::string_view mode = call.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Term listed = padded_cells(call);
  require(listed.size(1) == rank, "its pads do not fit rank {}", rank);
  const Sizes cells = listed.entries().value_or(Sizes(listed.tensor().elements(), kOpenSize));
  const Term value = call[2] ? call[2] : call.out.scalar(call.real("value", 0), x.type());
  Term added = transpose(listed, {1, 0});
  bool mirrors = mode == "reflect";
  std::vector<AxisRange> cuts;
  Result result{x.type(), x.sizes()};
  for (int axis = 0; axis < rank; ++axis) {
    const Size before = cells[axis];
    const Size after = cells[rank + axis];
    Size& size = (*result.sizes)[axis];
    if (before.is_known() && after.is_known() && size.is_known()) {
      mirrors = mirrors && std::max(before.value, after.value) <
                               size.value + std::min({before.value, after.value, std::int64_t{0}});
      size.value += before.value + after.value;
    } else if (before != Size{0} || after != Size{0}) {
      size = call.out.open_size();
    }
    // Negative pads cut. A symbol stands for a size, which is not negative.
    const auto may_cut = [](const Size& cell) {
      return cell.is_known() ? cell.value < 0 : cell.symbol == Size::kAnonymous;
    };
    if (!may_cut(before) && !may_cut(after)) continue;
    const Terms ends = unstack(slice(listed, 1, axis, axis + 1), 0);
    cuts.push_back({axis, maximum(0 - ends[0], 0), select(less(ends[1], 0), ends[1], kToEnd)});
  }
  if (!cuts.empty()) added = maximum(added, 0);
  // A cut may reach into a constant that the other end adds. The other modes repeat only what is left.
  if (mode == "constant") return call.out.refine(slice(pad(x, added, value), cuts), *result.sizes);
  x = slice(x, cuts);
  if (mirrors) return call.out.emit({.op = Op::MIRROR_PAD}, {x, added}, {result})[0];
  const Ints known = added.ints("'pads' in this mode");
  for (std::size_t axis = 0; axis < known.size() / 2; ++axis) {
    if (known[2 * axis] + known[2 * axis + 1] > 0)
      x = pad_by_gathering(x, static_cast<int>(axis), known[2 * axis], known[2 * axis + 1], mode);
  }
  return x;
}

Term center_crop_pad(const Call& call) {
  Term x = call[0];
  const Ints axes = call.ints("axes", count_from(0, x.rank()));
  const Ints sizes = call[1].ints("'shape'");
  require(sizes.size() == axes.size() && is_known(x.shape()), "needs a known size for each axis");
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const std::int64_t spare = x.size(axes[index]) - std::int64_t{to_size(sizes[index])};
    x = spare >= 0 ? slice(x, axes[index], spare / 2, spare / 2 + sizes[index])
                   : pad(x, axes[index], -spare / 2, -spare + spare / 2);
  }
  return x;
}

/// In CRD order, the channels are regrouped on the side where they are many.
Term move_blocks(const Call& call, Op op) {
  const std::int32_t block = to_size(call.integer("blocksize"));
  const std::int64_t area = std::int64_t{block} * block;
  const bool is_crd = call.choice("mode", {"DCR", "CRD"}) == "CRD";
  require(call[0].rank() == 4 && block > 0, "needs an input of rank 4, and a block size above 0");
  const auto regroup = [&](const Term& x, const Ints& groups) {
    const Term order = transpose(split_axis(range(size_of(x, 3)), 0, groups), {1, 0});
    return gather(x, reshape(order, Shape{-1}), 3);
  };
  Term x = move_axis(call[0], 1, -1);
  if (is_crd && op == Op::DEPTH_TO_SPACE) x = regroup(x, {-1, area});
  x = call.out.apply(op, {x}, Options().set(opt::block_size, block));
  if (is_crd && op == Op::SPACE_TO_DEPTH) x = regroup(x, {area, -1});
  return move_axis(x, -1, 1);
}

/// The column less the row of each element of the last two axes.
Term diagonals(const Term& x) { return range(size_of(x, -1)) - expand_dims(range(size_of(x, -2)), 1); }

Term triangle(const Call& call) {
  const Term k = call[1] ? cast(clamp(call[1], -kToEnd, kToEnd), kInt32) : call.out.scalar(0, kInt32);
  return select(binary(call.flag("upper", true) ? Op::GREATER_EQUAL : Op::LESS_EQUAL, diagonals(call[0]), k), call[0],
                0);
}

Term eye(const Call& call) {
  const DataType type = call.has("dtype") ? element_type(call.integer("dtype")) : call[0].type();
  return cast(equal(diagonals(call[0]), static_cast<double>(call.integer("k", 0))), call.working_type(type));
}

/// TFLite's RANGE refuses an empty one, and adds up the rounding of a float step.
Term range_between(const Call& call) {
  const Term start = reshape(call[0], Shape());
  const Term step = reshape(call[2], Shape());
  const Term limit = reshape(call[1], Shape());
  if (start.entries() == Sizes{{0}} && step.entries() == Sizes{{1}} && limit.entries() && !limit.is_constant())
    return range(limit.entries()->front().symbol == Size::kAnonymous ? maximum(limit, 0) : limit);
  const Term count =
      is_float(start.type()) ? unary(Op::CEIL, (limit - start) / step) : 0 - binary(Op::FLOOR_DIV, start - limit, step);
  return cast(range(cast(maximum(count, 0), kInt32)), start.type()) * step + start;
}

}  // namespace

Translations movement_translations() {
  using C = const Call&;
  return {
      {"Constant", constant},
      {"ConstantOfShape",
       [](C call) { return fill(call[0], call.has("value") ? constant(call) : call.out.scalar(0)); }},
      {"Shape", shape},
      {"Size", size},
      {"Range", range_between},
      {"EyeLike", eye},
      {"Trilu", triangle},
      {"Reshape", reshape_copying_zeros},
      {"Flatten", flatten},
      {"Squeeze", squeeze_listed},
      {"Unsqueeze", unsqueeze},
      {"Transpose", transpose_listed},
      {"Concat", [](C call) { return concat(call.inputs, call.integer("axis")); }},
      {"Split", split_listed},
      {"Slice", slice_listed},
      {"Expand", expand},
      {"Tile", tile},
      {"Pad", pad_in_mode},
      {"CenterCropPad", center_crop_pad},
      {"DepthToSpace", [](C call) { return move_blocks(call, Op::DEPTH_TO_SPACE); }},
      {"SpaceToDepth", [](C call) { return move_blocks(call, Op::SPACE_TO_DEPTH); }},
  };
}

}  // namespace hone::onnx
