// TILE and BROADCAST_TO, and BROADCAST_ARGS, which broadcasts two vectors of sizes.

#include <algorithm>

#include "ops/layout/indices.h"
#include "ops/layout/movement.h"
#include "ops/schema/operator.h"

namespace hone {
namespace {

using namespace types;

Shapes tiled(const ShapeContext& context) {
  Shape shape = context.shape(0);
  unify_sizes(static_cast<std::int32_t>(element_count(context.shape(1))), rank_of(shape),
              "the number of multiples and the rank of the input");
  const auto multiples = context.ints(1);
  if (!multiples) return {Shape(shape.size(), kUnknownSize)};
  std::transform(shape.begin(), shape.end(), multiples->begin(), shape.begin(), multiply_size);
  return {shape};
}

Kernel tile(const NodeView& node) {
  return gather_by_axis(node, [&](int axis, std::int64_t index) { return index % node.input(0).shape[axis]; });
}

Shapes broadcast_to_shape(const ShapeContext& context) {
  Shapes shapes = shape_from(context, 1);
  if (shapes.empty()) return shapes;
  const Shape& input = context.shape(0);
  const auto stretches = [](std::int32_t from, std::int32_t to) {
    return from == to || from == 1 || from == kUnknownSize || to == kUnknownSize;
  };
  if (input.size() > shapes[0].size() || !std::equal(input.rbegin(), input.rend(), shapes[0].rbegin(), stretches)) {
    fail("cannot broadcast {} to {}", to_string(input), to_string(shapes[0]));
  }
  return shapes;
}

Kernel broadcast_to(const NodeView& node) {
  const Shape& shape = node.output().shape;
  return gather_block(node, shape, {broadcast_strides(node.input(0).shape, rank_of(shape))});
}

Shapes longer_vector(const ShapeContext& context) {
  const Shape lengths = {context.shape(0, 1)[0], context.shape(1, 1)[0]};
  return {Shape{is_known(lengths) ? std::max(lengths[0], lengths[1]) : kUnknownSize}};
}

template <class T>
Kernel broadcast_sizes(const NodeView& node) {
  return [lengths = Shape{node.input(0).shape[0], node.input(1).shape[0]},
          count = node.output().shape[0]](const Operands& io) {
    for (std::int64_t back = 1; back <= count; ++back) {
      const auto size_in = [&](int input) {
        return back <= lengths[input] ? io.in<T>(input)[lengths[input] - back] : 1;
      };
      require(size_in(0) == size_in(1) || size_in(0) == 1 || size_in(1) == 1, "sizes {} and {} do not broadcast",
              size_in(0), size_in(1));
      io.out<T>()[count - back] = size_in(size_in(0) == 1 ? 1 : 0);
    }
  };
}

}  // namespace

[[gnu::cold]] std::vector<Operator> repeating_operators() {
  return {
      {.code = Op::TILE,
       .options = {51},
       .inputs = {2},
       .shape = tiled,
       .variants = for_movable_types({{i8, 3}}, {same, any_index}, tile),
       .quantization = kPreserved},
      // Version 1 was withdrawn.
      {.code = Op::BROADCAST_TO,
       .options = {104},
       .inputs = {2},
       .shape = broadcast_to_shape,
       .variants = for_movable_types({{i8 | i16, 3}, {f16, 5}}, {same, any_index}, broadcast_to, 2),
       .quantization = kPreserved},
      {.code = Op::BROADCAST_ARGS,
       .inputs = {2},
       .shape = longer_vector,
       .variants = {{{i32}, {i32}, 1, broadcast_sizes<std::int32_t>},
                    {{i64}, {i64}, 1, broadcast_sizes<std::int64_t>}}},
  };
}

}  // namespace hone
