// REVERSE_V2 along whole axes, and REVERSE_SEQUENCE, which reverses as many steps of each sequence as input 1 says.

#include <algorithm>

#include "ops/layout/indices.h"
#include "ops/layout/movement.h"
#include "ops/reference/reduction.h"
#include "ops/schema/operator.h"
#include "ops/schema/tensor_keys.h"

namespace hone {
namespace {

using namespace types;

Shapes reversed_shape(const ShapeContext& context) {
  if (const auto axes = context.ints(1)) reduced_axes(*axes, rank_of(context.shape(0)));
  return same_shape(context);
}

Kernel reverse(const NodeView& node) {
  const Shape& shape = node.input(0).shape;
  return gather_by_axis(
      node, [&, listed = reduced_axes(node.constant_ints(1), rank_of(shape))](int axis, std::int64_t index) {
        return listed[axis] ? shape[axis] - 1 - index : index;
      });
}

Shapes sequences_shape(const ShapeContext& context) {
  const Shape& shape = context.shape(0);
  const int batch = resolve_axis(context.option(opt::batch_axis), rank_of(shape));
  require(batch != resolve_axis(context.option(opt::sequence_axis), rank_of(shape)),
          "its batch and its sequences are both along axis {}", batch);
  unify_sizes(context.shape(1, 1)[0], shape[batch], "the numbers of lengths and of sequences");
  return {shape};
}

Kernel reverse_sequences(const NodeView& node) {
  const Shape& shape = node.input(0).shape;
  return [batch = AroundAxis(shape, resolve_axis(node.option(opt::batch_axis), rank_of(shape))),
          steps = AroundAxis(shape, resolve_axis(node.option(opt::sequence_axis), rank_of(shape))),
          type = node.input(1).type, count = node.output().elements(),
          bytes = element_size(node.output().type)](const Operands& io) {
    const std::int64_t run = std::min(batch.inner, steps.inner);
    for (std::int64_t at = 0; at < count; at += run) {
      const std::int64_t length = index_at(type, io.inputs[1], at / batch.inner % batch.size);
      require(length >= 0 && length <= steps.size, "a length of {} is outside 0..{}", length, steps.size);
      const std::int64_t step = at / steps.inner % steps.size;
      const std::int64_t from = step < length ? at + (length - 1 - 2 * step) * steps.inner : at;
      std::copy_n(io.in<std::byte>(0) + from * bytes, run * bytes, io.out<std::byte>() + at * bytes);
    }
  };
}

}  // namespace

[[gnu::cold]] std::vector<Operator> reversing_operators() {
  return {
      {.code = Op::REVERSE_V2,
       .options = {81},
       .inputs = {2},
       .shape = reversed_shape,
       .variants = for_movable_types({{boolean, 2}, {i8, 3}}, {same, i32}, reverse),
       .quantization = {QuantizationRule::Kind::kPreserved},
       .traits = kReorders},
      {.code = Op::REVERSE_SEQUENCE,
       .options = {87, {{0, opt::sequence_axis}, {1, opt::batch_axis}}},
       .inputs = {2},
       .shape = sequences_shape,
       .variants = for_movable_types({}, {same, any_index}, reverse_sequences)},
  };
}

}  // namespace hone
