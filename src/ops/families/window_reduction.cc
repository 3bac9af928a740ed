// REDUCE_WINDOW. Its inputs are the data, a start value, and the window's sizes, strides and dilations.

#include <algorithm>

#include "ops/layout/indices.h"
#include "ops/layout/strided_walk.h"
#include "ops/reference/elementwise.h"
#include "ops/schema/operator.h"

namespace hone {
namespace {

using namespace types;

/// Files store it in 32 bits, and so not as an enumeration of options.
constexpr OptionKey<std::int32_t> kFunction{"reduce_function"};
enum Function { kAdd = 1, kMultiply, kMinimum, kMaximum, kAll, kAny };

Shapes windowed(const ShapeContext& context) {
  Shape shape = context.shape(0);
  require(context.option(kFunction) >= kAdd && context.option(kFunction) <= kAny, "there is no reduce function {}",
          context.option(kFunction));
  require_single(context, 1);
  for (const int input : {2, 3, 4})
    unify_sizes(context.shape(input, 1)[0], rank_of(shape), "the ranks of window and input");
  const auto sizes = context.ints(2);
  const auto strides = context.ints(3);
  const auto dilations = context.ints(4);
  if (!sizes || !strides || !dilations) return {Shape(shape.size(), kUnknownSize)};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t least =
        std::min({to_size((*sizes)[axis]), to_size((*strides)[axis]), to_size((*dilations)[axis])});
    require(least > 0, "its window's sizes, strides and dilations must be above 0");
    const std::int64_t span = ((*sizes)[axis] - 1) * (*dilations)[axis] + 1;
    if (shape[axis] != kUnknownSize)
      shape[axis] = span > shape[axis] ? 0 : to_size((shape[axis] - span) / (*strides)[axis] + 1);
  }
  return {shape};
}

template <class T>
T fold(int function, T left, T right) {
  if (function == kMinimum) return std::min(left, right);
  if (function == kMaximum) return std::max(left, right);
  if (function == kAll) return static_cast<T>(left != 0 && right != 0);
  if (function == kAny) return static_cast<T>(left != 0 || right != 0);
  return function == kAdd ? combine<std::plus<>>(left, right) : combine<std::multiplies<>>(left, right);
}

Kernel reduce_windows(const NodeView& node) {
  if (node.output().elements() == 0) return [](const Operands& /*io*/) {};
  const auto walk = [&](const Shape& shape, int steps_input) {
    Strides steps = node.constant_ints(steps_input);
    std::transform(steps.begin(), steps.end(), dense_strides(node.input(0).shape).begin(), steps.begin(),
                   std::multiplies<>());
    return StridedWalk<1>(shape, {steps});
  };
  const std::vector<std::int64_t> sizes = node.constant_ints(2);
  const DataType type = node.output().type == DataType::kBool ? DataType::kUInt8 : node.output().type;
  return visit_type<float, double, std::int8_t, std::uint8_t, std::int16_t, std::int32_t, std::int64_t>(
      type, [&]<class T>(T) -> Kernel {
        return [places = walk(node.output().shape, 3), window = walk({sizes.begin(), sizes.end()}, 4),
                function = node.option(kFunction)](const Operands& io) {
          T* output = io.out<T>();
          places.for_each([&](const auto& start) {
            T total = *io.in<T>(1);
            window.for_each([&](const auto& at) { total = fold(function, total, io.in<T>(0)[start[0] + at[0]]); });
            *output++ = total;
          });
        };
      });
}

}  // namespace

[[gnu::cold]] std::vector<Operator> window_reduction_operators() {
  return {{.code = Op::REDUCE_WINDOW,
           .options = {.tag = 20, .fields = {{0, kFunction}}, .in_second_union = true},
           .inputs = {5},
           .shape = windowed,
           .variants = for_each_type({{f32 | f64 | i8 | u8 | i16 | i32 | i64 | boolean}}, {same, same, i64}, {same},
                                     reduce_windows)}};
}

}  // namespace hone
