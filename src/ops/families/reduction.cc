// MEAN over the axes that input 1 lists.

#include "ops/reduction.h"
#include "ops/operator.h"
#include "ops/option_keys.h"
#include "ops/strided_walk.h"

namespace hone {
namespace {

using namespace types;

Shapes reduced_shape(const ShapeContext& context) {
  const Shape& input = context.shape(0);
  const auto axes = context.ints(1);
  if (!axes) return {};
  const std::vector<bool> reduced = reduced_axes(*axes, rank_of(input));
  Shape shape;
  for (std::size_t axis = 0; axis < input.size(); ++axis) {
    if (!reduced[axis] || context.option(opt::keep_dims)) shape.push_back(reduced[axis] ? 1 : input[axis]);
  }
  return {shape};
}

/// Walks the kept axes, and for each position the reduced ones.
struct Reduction {
  StridedWalk<1> kept;
  StridedWalk<1> reduced;
  std::int64_t count;

  static Reduction of(const NodeView& node) {
    const Shape& input = node.input(0).shape;
    const std::vector<bool> is_reduced = reduced_axes(node.constant_ints(1), rank_of(input));
    Shape kept = input;
    Shape reduced = input;
    for (std::size_t axis = 0; axis < input.size(); ++axis) (is_reduced[axis] ? kept : reduced)[axis] = 1;
    return {{kept, {dense_strides(input)}}, {reduced, {dense_strides(input)}}, element_count(reduced)};
  }
};

template <class T, class Sum, class Finish>
Kernel sum_and_finish(const Reduction& reduction, Finish finish) {
  return [reduction, finish](const Operands& io) {
    T* output = io.out<T>();
    reduction.kept.for_each([&](const auto& start) {
      const T* input = io.in<T>(0) + start[0];
      Sum sum = 0;
      reduction.reduced.for_each([&](const auto& at) { sum += input[at[0]]; });
      *output++ = static_cast<T>(finish(sum));
    });
  };
}

Kernel float_mean(const NodeView& node) {
  const Reduction reduction = Reduction::of(node);
  return sum_and_finish<float, double>(
      reduction, [count = static_cast<double>(reduction.count)](double sum) { return sum / count; });
}

template <class T>
Kernel quantized_mean(const NodeView& node) {
  const Reduction reduction = Reduction::of(node);
  return sum_and_finish<T, std::int64_t>(reduction, QuantizedMean(node, reduction.count));
}

}  // namespace

std::vector<Operator> reduction_operators() {
  return {{.code = Op::MEAN,
           .options = {27, {{0, opt::keep_dims}}},
           .inputs = {2},
           .shape = reduced_shape,
           .variants = {{{f32, i32}, {f32}, 1, float_mean},
                        {{u8, i32}, {u8}, 1, quantized_mean<std::uint8_t>},
                        {{i8, i32}, {i8}, 2, quantized_mean<std::int8_t>}},
           .quantization = {QuantizationRule::Kind::kFree}}};
}

}  // namespace hone
