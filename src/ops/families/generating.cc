// Operators that make a tensor from a few scalars: FILL, ZEROS_LIKE, RANGE and ONE_HOT.

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "ops/layout/indices.h"
#include "ops/layout/movement.h"
#include "ops/reference/elementwise.h"
#include "ops/schema/operator.h"
#include "ops/schema/option_keys.h"

namespace hone {
namespace {

using namespace types;

Shapes filled(const ShapeContext& context) {
  require_single(context, 1);
  return shape_from(context, 0);
}

/// ZEROS_LIKE has no input 1.
Kernel fill_output(const NodeView& node) {
  return [fill = Fill(node.output())](const Operands& io) { fill(io.in<void>(1), io.outputs[0]); };
}

template <class T>
std::int32_t range_length(T start, T limit, T step) {
  require(step > 0 ? start <= limit : step < 0 && start >= limit, "cannot count from {} to {} in steps of {}", start,
          limit, step);
  double length = 0;
  if constexpr (std::is_integral_v<T>) {
    const auto distance = [](T a, T b) {
      return static_cast<std::uint64_t>(wrapping<std::minus<>>(std::max(a, b), std::min(a, b)));
    };
    length = static_cast<double>(divide_up(distance(start, limit), distance(step, 0)));
  } else {
    length = std::ceil(std::abs((limit - start) / step));
  }
  require(length <= kMaxElements, "its length {} is past the limit of {} elements", length, kMaxElements);
  return static_cast<std::int32_t>(length);
}

Shapes range_shape(const ShapeContext& context) {
  bool known = true;
  for (int input = 0; input < 3; ++input) {
    require_single(context, input);
    require(context.input(input).type == context.input(0).type, "its start, limit and step must have one type");
    known = context.value(input).present() && known;
  }
  if (!known) return {Shape{kUnknownSize}};
  return {Shape{visit_type<float, std::int32_t, std::int64_t>(context.input(0).type, [&]<class T>(T) {
    return range_length(context.value(0).as<T>()[0], context.value(1).as<T>()[0], context.value(2).as<T>()[0]);
  })}};
}

/// Adds the step over and over, as LiteRT does, and never past the last element, where an integer could overflow.
template <class T>
Kernel count_up(const NodeView& node) {
  return [count = node.output().elements()](const Operands& io) {
    T* output = io.out<T>();
    for (std::int64_t index = 0; index < count; ++index)
      output[index] = index == 0 ? *io.in<T>(0) : output[index - 1] + *io.in<T>(2);
  };
}

/// The inputs are the indices, the depth, and the values for on and off.
Shapes one_hot_shape(const ShapeContext& context) {
  Shape shape = context.shape(0);
  require_single(context, 2);
  require_single(context, 3);
  const auto depth = single_int(context, 1);
  shape.insert(shape.begin() + resolve_axis(context.option(opt::axis), rank_of(shape) + 1),
               depth ? to_size(*depth) : kUnknownSize);
  return {shape};
}

/// An index outside the depth turns nothing on.
Kernel one_hot(const NodeView& node) {
  const Tensor& output = node.output();
  return [fill = Fill(output),
          around = AroundAxis(output.shape, resolve_axis(node.option(opt::axis), rank_of(output.shape))),
          type = node.input(0).type, bytes = element_size(output.type)](const Operands& io) {
    fill(io.inputs[3], io.outputs[0]);
    for (std::int64_t at = 0; at < around.outer * around.inner; ++at) {
      const std::int64_t index = index_at(type, io.inputs[0], at);
      if (index < 0 || index >= around.size) continue;
      const std::int64_t position = (at / around.inner * around.size + index) * around.inner + at % around.inner;
      std::copy_n(io.in<std::byte>(2), bytes, io.out<std::byte>() + position * bytes);
    }
  };
}

}  // namespace

[[gnu::cold]] std::vector<Operator> generating_operators() {
  return {
      {.code = Op::FILL,
       .options = {68},
       .inputs = {2},
       .shape = filled,
       .variants = for_movable_types({{boolean, 2}, {i8 | i16, 3}, {f16, 4}}, {any_index, same}, fill_output)},
      {.code = Op::ZEROS_LIKE,
       .options = {67},
       .variants = for_movable_types({}, {same}, fill_output),
       .traits = kReadsOnlyShapes},
      {.code = Op::RANGE,
       .options = {73},
       .inputs = {3},
       .shape = range_shape,
       .variants = {{{f32}, {f32}, 1, count_up<float>},
                    {{i32}, {i32}, 1, count_up<std::int32_t>},
                    {{i64}, {i64}, 2, count_up<std::int64_t>}},
       .exact = kReadsAndWritesNumbers},
      {.code = Op::ONE_HOT,
       .options = {61, {{0, opt::axis}}},
       .inputs = {4},
       .shape = one_hot_shape,
       .variants = for_movable_types({}, {any_index, i32, same}, one_hot)},
  };
}

}  // namespace hone
