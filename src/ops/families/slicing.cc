// STRIDED_SLICE, with the meaning of NumPy's indexing: inputs 1 to 3 are the begins, ends and strides.
// SLICE: inputs 1 and 2 are the begins and sizes, where -1 means all the rest.

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/arithmetic.h"
#include "ops/layout/movement.h"
#include "ops/layout/view.h"
#include "ops/schema/operator.h"
#include "ops/schema/tensor_keys.h"

namespace hone {
namespace {

using namespace types;

constexpr OptionKey<bool> kEndIsOffset{"offset"};

/// What is taken from one input axis.
struct AxisSlice {
  std::int64_t start = 0;
  std::int64_t step = 1;
  std::int32_t count = 0;
};

struct Slice {
  std::vector<AxisSlice> axes;
  Shape shape;
};

/// An absent bound means as far as the axis goes.
AxisSlice slice_axis(std::int32_t size, std::optional<std::int64_t> begin, std::optional<std::int64_t> end,
                     std::int64_t step) {
  require(step != 0, "a stride is 0");
  if (size == kUnknownSize) return {0, step, kUnknownSize};
  const std::int64_t first = step > 0 ? 0 : -1;
  const std::int64_t last = first + size;
  const auto place = [&](std::int64_t bound) { return std::clamp(bound < 0 ? bound + size : bound, first, last); };
  const std::int64_t start = place(begin.value_or(step > 0 ? 0 : size));
  const std::int64_t stop = place(end.value_or(step > 0 ? size : -1 - std::int64_t{size}));
  const std::int64_t distance = std::max<std::int64_t>(step > 0 ? stop - start : start - stop, 0);
  return {distance == 0 ? 0 : start, step, to_size(divide_up(distance, std::abs(step)))};
}

AxisSlice pick_index(std::int32_t size, std::int64_t index) {
  require(size == kUnknownSize || (index >= -size && index < size), "index {} is outside an axis of {}", index, size);
  return {index < 0 ? index + size : index, 1, 1};
}

Slice resolve_slice(const NodeView& node, const Shape& input, const std::vector<std::int64_t>& begins,
                    const std::vector<std::int64_t>& ends, const std::vector<std::int64_t>& steps) {
  const auto entries = static_cast<int>(begins.size());
  require(ends.size() == begins.size() && steps.size() == begins.size() && entries <= 2 * kMaxRank,
          "has {} begins, {} ends and {} strides", begins.size(), ends.size(), steps.size());
  const auto mask = [&](const OptionKey<std::int32_t>& key) {
    return static_cast<unsigned>(node.option(key)) & ((1U << entries) - 1);
  };
  const auto is_set = [&](const OptionKey<std::int32_t>& key, int entry) { return ((mask(key) >> entry) & 1U) != 0; };
  require(std::popcount(mask(opt::ellipsis_mask)) <= 1, "has more than one ellipsis");
  const int indexed = entries - std::popcount(mask(opt::ellipsis_mask) | mask(opt::new_axis_mask));
  require(indexed <= rank_of(input), "indexes {} axes of an input of rank {}", indexed, input.size());

  Slice slice;
  const auto take = [&](const AxisSlice& axis) {
    slice.axes.push_back(axis);
    slice.shape.push_back(axis.count);
  };
  const auto next_size = [&] { return input[slice.axes.size()]; };
  for (int entry = 0; entry < entries; ++entry) {
    const auto begin = is_set(opt::begin_mask, entry) ? std::nullopt : std::optional(begins[entry]);
    const std::int64_t end = ends[entry] + (node.option(kEndIsOffset) ? begins[entry] : 0);
    if (is_set(opt::ellipsis_mask, entry)) {
      for (int skipped = indexed; skipped < rank_of(input); ++skipped) take({0, 1, next_size()});
    } else if (is_set(opt::new_axis_mask, entry)) {
      slice.shape.push_back(1);
    } else if (is_set(opt::shrink_mask, entry)) {
      slice.axes.push_back(pick_index(next_size(), begin.value_or(0)));
    } else {
      take(slice_axis(next_size(), begin, is_set(opt::end_mask, entry) ? std::nullopt : std::optional(end),
                      steps[entry]));
    }
  }
  while (slice.axes.size() < input.size()) take({0, 1, next_size()});
  return slice;
}

Shapes strided_slice_shape(const ShapeContext& context) {
  const auto begins = context.ints(1);
  const auto ends = context.ints(2);
  const auto steps = context.ints(3);
  if (!begins || !ends || !steps) return {};
  return {resolve_slice(context, context.shape(0), *begins, *ends, *steps).shape};
}

View strided_view(const NodeView& node) {
  const Shape& input = node.input(0).shape;
  const Slice slice = resolve_slice(node, input, node.constant_ints(1), node.constant_ints(2), node.constant_ints(3));
  Placement from{dense_strides(input)};
  Shape block;
  for (std::size_t axis = 0; axis < input.size(); ++axis) {
    from.offset += slice.axes[axis].start * from.strides[axis];
    from.strides[axis] *= slice.axes[axis].step;
    block.push_back(slice.axes[axis].count);
  }
  return {block, from};
}

Shapes slice_shape(const ShapeContext& context) {
  Shape shape = context.shape(0);
  for (const int input : {1, 2})
    unify_sizes(context.shape(input, 1)[0], rank_of(shape), "the number of bounds and the rank of the input");
  const auto begins = context.ints(1);
  const auto sizes = context.ints(2);
  if (!begins || !sizes) return {Shape(shape.size(), kUnknownSize)};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t begin = (*begins)[axis];
    const std::int64_t size = (*sizes)[axis];
    const std::int64_t limit = shape[axis] == kUnknownSize ? kMaxElements : shape[axis];
    require(begin >= 0 && begin <= limit && size >= -1 && size <= limit - begin,
            "cannot take {} elements from index {} of an axis of {}", size, begin, shape[axis]);
    if (size != -1 || shape[axis] != kUnknownSize) shape[axis] = to_size(size == -1 ? limit - begin : size);
  }
  return {shape};
}

Kernel copy_slice(const NodeView& node) {
  const View view = slice_view(node);
  return gather_block(node, view.sizes, view.from);
}

int strided_slice_version(const NodeView& node) {
  if (node.option(kEndIsOffset)) return 8;
  if (node.option(opt::ellipsis_mask) != 0 || node.option(opt::new_axis_mask) != 0) return 6;
  return node.input(0).shape.size() > 4 ? 4 : 1;
}

}  // namespace

View slice_view(const NodeView& node) {
  if (node.op() == Op::STRIDED_SLICE) return strided_view(node);
  const std::vector<std::int64_t> begins = node.constant_ints(1);
  const Strides strides = dense_strides(node.input(0).shape);
  return {node.output().shape,
          {strides, std::inner_product(begins.begin(), begins.end(), strides.begin(), std::int64_t{0})}};
}

[[gnu::cold]] std::vector<Operator> slicing_operators() {
  return {{.code = Op::STRIDED_SLICE,
           .options = {32,
                       {{0, opt::begin_mask},
                        {1, opt::end_mask},
                        {2, opt::ellipsis_mask},
                        {3, opt::new_axis_mask},
                        {4, opt::shrink_mask},
                        {5, kEndIsOffset}}},
           .inputs = {4},
           .shape = strided_slice_shape,
           .variants = for_movable_types({{i8, 2}, {boolean, 3}, {u32, 7}}, {same, i32}, copy_slice),
           .quantization = {QuantizationRule::Kind::kPreserved},
           .traits = kPicks,
           .min_version = strided_slice_version},
          {.code = Op::SLICE,
           .options = {48},
           .inputs = {3},
           .shape = slice_shape,
           .variants = for_movable_types({{i8, 2}, {i16, 4}, {u32, 6}, {f16, 8}}, {same, any_index}, copy_slice),
           .quantization = {QuantizationRule::Kind::kPreserved},
           .traits = kPicks,
           .min_version = [](const NodeView& node) { return node.output().shape.size() > 4 ? 5 : 1; }}};
}

}  // namespace hone
