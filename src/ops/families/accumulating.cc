// Operators that combine slices: CUMSUM, the segment reductions and SCATTER_ND.

#include <algorithm>
#include <limits>

#include "ops/layout/indices.h"
#include "ops/reference/elementwise.h"
#include "ops/schema/operator.h"
#include "ops/schema/tensor_keys.h"

namespace hone {
namespace {

using namespace types;

Shapes running_sum_shape(const ShapeContext& context) {
  if (const auto axis = single_int(context, 1)) resolve_axis(*axis, rank_of(context.shape(0)));
  return same_shape(context);
}

Kernel running_sum(const NodeView& node) {
  const Shape& shape = node.input(0).shape;
  const AroundAxis around(shape, resolve_axis(node.constant_ints(1)[0], rank_of(shape)));
  return visit_type<float, std::int32_t, std::int64_t>(node.output().type, [&]<class T>(T) -> Kernel {
    return [around, exclusive = node.option(opt::exclusive), reverse = node.option(opt::reverse)](const Operands& io) {
      for (std::int64_t line = 0; line < around.outer * around.inner; ++line) {
        const std::int64_t start = line / around.inner * around.size * around.inner + line % around.inner;
        T sum = 0;
        for (std::int64_t step = 0; step < around.size; ++step) {
          const std::int64_t at = start + (reverse ? around.size - 1 - step : step) * around.inner;
          const T next = combine<std::plus<>>(sum, io.in<T>(0)[at]);
          io.out<T>()[at] = exclusive ? sum : next;
          sum = next;
        }
      }
    };
  });
}

/// Combines each of the `count` slices of input `data` into the output slice that `place` gives; a negative one drops
/// it.
template <class T>
Kernel combine_slices(const NodeView& node, int data, std::int64_t count,
                      const std::function<std::int64_t(const Operands&, std::int64_t)>& place, T start,
                      T (*fold)(T, T)) {
  return [=, elements = node.output().elements(),
          run = count == 0 ? 0 : node.input(data).elements() / count](const Operands& io) {
    std::fill_n(io.out<T>(), elements, start);
    for (std::int64_t slice = 0; slice < count; ++slice) {
      const std::int64_t position = place(io, slice);
      if (position < 0) continue;
      T* target = io.out<T>() + position * run;
      std::transform(target, target + run, io.in<T>(data) + slice * run, target, fold);
    }
  };
}

/// The segment ids cover the first axes of the data, whose place one axis of `segments` takes.
Shapes segmented(const ShapeContext& context, std::int32_t segments) {
  Shape shape = context.shape(0);
  const Shape& ids = context.shape(1);
  require(ids.size() <= shape.size(), "its segment ids have rank {}, and its data {}", ids.size(), shape.size());
  unify_shapes(ids, {shape.begin(), shape.begin() + rank_of(ids)}, "the first sizes of segment ids and data");
  shape.insert(shape.erase(shape.begin(), shape.begin() + rank_of(ids)), segments);
  return {shape};
}

Shapes sorted_segments(const ShapeContext& context) {
  context.shape(1, 1);
  const auto ids = context.ints(1);
  if (!ids) return segmented(context, kUnknownSize);
  if (ids->empty()) return segmented(context, 0);
  require(ids->front() >= 0 && std::is_sorted(ids->begin(), ids->end()),
          "its segment ids must be sorted and not negative");
  return segmented(context, to_size(std::int64_t{to_size(ids->back())} + 1));
}

Shapes unsorted_segments(const ShapeContext& context) {
  const auto count = single_int(context, 2);
  return segmented(context, count ? to_size(*count) : kUnknownSize);
}

Kernel reduce_segments(const NodeView& node) {
  const auto place = [segments = node.output().shape[0]](const Operands& io, std::int64_t slice) {
    return io.in<std::int32_t>(1)[slice] < 0 ? -1 : checked_index(DataType::kInt32, io.inputs[1], slice, segments);
  };
  return visit_type<float, std::int32_t>(node.output().type, [&]<class T>(T) {
    const auto with = [&](T start, T (*fold)(T, T)) {
      return combine_slices<T>(node, 0, node.input(1).elements(), place, start, fold);
    };
    switch (node.op()) {
      case Op::UNSORTED_SEGMENT_PROD:
        return with(1, combine<std::multiplies<>, T>);
      case Op::UNSORTED_SEGMENT_MAX:
        return with(std::numeric_limits<T>::lowest(), [](T left, T right) { return std::max(left, right); });
      case Op::UNSORTED_SEGMENT_MIN:
        return with(std::numeric_limits<T>::max(), [](T left, T right) { return std::min(left, right); });
      default:
        return with(0, combine<std::plus<>, T>);
    }
  });
}

Shapes scattered(const ShapeContext& context) {
  Shapes shapes = shape_from(context, 2);
  Shape updates = context.shape(0);
  require(!updates.empty(), "its indices must not be a scalar");
  const std::int32_t depth = updates.back();
  if (shapes.empty() || depth == kUnknownSize) return shapes;
  require(depth <= rank_of(shapes[0]), "indexes {} axes of an output of rank {}", depth, shapes[0].size());
  updates.pop_back();
  updates.insert(updates.end(), shapes[0].begin() + depth, shapes[0].end());
  unify_shapes(context.shape(1), updates, "the shape of its updates and the shape they must have");
  return shapes;
}

/// Updates of one position add up.
Kernel scatter(const NodeView& node) {
  const Shape& indices = node.input(0).shape;
  const Shape& shape = node.output().shape;
  const std::int64_t count = element_count(indices, 0, rank_of(indices) - 1);
  const auto place = [type = node.input(0).type, sizes = Shape(shape.begin(), shape.begin() + indices.back())](
                         const Operands& io, std::int64_t slice) {
    return checked_position(type, io.inputs[0], slice, sizes);
  };
  if (node.output().type == DataType::kBool) {
    return combine_slices<std::uint8_t>(node, 1, count, place, 0, [](std::uint8_t left, std::uint8_t right) {
      return static_cast<std::uint8_t>((left | right) != 0);
    });
  }
  return visit_number_type(node.output().type, [&]<class T>(T) {
    return combine_slices<T>(node, 1, count, place, 0, combine<std::plus<>, T>);
  });
}

Operator declare_segments(Op code, int tag, int inputs = 3, ShapeRule rule = unsorted_segments) {
  return {.code = code,
          .options = {tag},
          .inputs = {inputs},
          .shape = rule,
          .variants = for_each_type({{f32 | i32}}, {same, i32}, {same}, reduce_segments)};
}

}  // namespace

[[gnu::cold]] std::vector<Operator> accumulating_operators() {
  return {
      {.code = Op::CUMSUM,
       .options = {102, {{0, opt::exclusive}, {1, opt::reverse}}},
       .inputs = {2},
       .shape = running_sum_shape,
       .variants = for_each_type({{f32 | i32 | i64}}, {same, i32}, {same}, running_sum)},
      declare_segments(Op::SEGMENT_SUM, 100, 2, sorted_segments),
      declare_segments(Op::UNSORTED_SEGMENT_PROD, 118),
      declare_segments(Op::UNSORTED_SEGMENT_MAX, 119),
      declare_segments(Op::UNSORTED_SEGMENT_MIN, 120),
      declare_segments(Op::UNSORTED_SEGMENT_SUM, 121),
      {.code = Op::SCATTER_ND,
       .options = {97},
       .inputs = {3},
       .shape = scattered,
       .variants =
           for_each_type({{f32 | i8 | u8 | i32 | i64 | boolean}}, {any_index, same, any_index}, {same}, scatter)},
  };
}

}  // namespace hone
