// ADD, SUB, MUL and SQUARED_DIFFERENCE, with broadcasting, and ADD_N.

#include <complex>
#include <functional>

#include "ops/layout/indices.h"
#include "ops/reference/elementwise.h"
#include "ops/schema/operator.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/tensor_keys.h"
#include "ops/schema/versions.h"

namespace hone {
namespace {

using namespace types;

template <class Operation>
Kernel float_arithmetic(const NodeView& node) {
  return map_pairs<float>(node, [bounds = float_bounds(node.option(opt::activation))](float left, float right) {
    return bounds.clamp(Operation()(left, right));
  });
}

/// Plain integers, which wrap on overflow.
template <class Operation, class T>
Kernel integer_arithmetic(const NodeView& node) {
  return map_pairs<T>(node, [bounds = integer_bounds(node)](T left, T right) {
    return bounds.clamp(static_cast<T>(wrapping<Operation>(left, right)));
  });
}

template <class Quantized, class T>
Kernel quantized_arithmetic(const NodeView& node) {
  return map_pairs<T>(node, Quantized(node));
}

template <class Operation, class Quantized>
Kernel int16_arithmetic(const NodeView& node) {
  if (!node.input(0).is_quantized()) return integer_arithmetic<Operation, std::int16_t>(node);
  const auto shifts = power_of_two_shifts(node);
  if (!shifts) return quantized_arithmetic<Quantized, std::int16_t>(node);
  return map_integer_pairs(node, [by = *shifts, range = OutputRange(node.output(), node.option(opt::activation))](
                                     std::int64_t left, std::int64_t right) {
    return range.store(Operation()(shift_right_rounded(wrap(left), by[0]), shift_right_rounded(wrap(right), by[1])));
  });
}

Kernel complex_product(const NodeView& node) { return map_pairs<std::complex<float>>(node, std::multiplies<>()); }

Kernel float_squared_difference(const NodeView& node) {
  return map_pairs<float>(node, [](float left, float right) { return (left - right) * (left - right); });
}

Kernel int32_squared_difference(const NodeView& node) {
  return map_integer_pairs(node, [](std::int64_t left, std::int64_t right) {
    return wrapping<std::multiplies<>>(left - right, left - right);
  });
}

Shapes equal_shapes(const ShapeContext& context) {
  Shape shape = context.shape(0);
  for (int input = 1; input < context.input_count(); ++input) {
    shape = unify_shapes(shape, context.shape(input), "the shapes of its inputs");
  }
  return {shape};
}

template <class T>
Kernel add_all(const NodeView& node) {
  return [count = node.output().elements()](const Operands& io) {
    T* sum = io.out<T>();
    std::copy_n(io.in<T>(0), count, sum);
    for (std::size_t input = 1; input < io.inputs.size(); ++input)
      std::transform(sum, sum + count, io.in<T>(input), sum, std::plus<>());
  };
}

int arithmetic_version(const NodeView& node) {
  const Tensor& result = node.output();
  if (result.type == DataType::kInt16 && !result.is_quantized()) return node.op() == Op::MUL ? 7 : 5;
  if (node.op() == Op::SUB && broadcasts_past_rank_4(node)) return 3;
  const bool is_scaled = result.is_quantized() && node.input(0).is_quantized() && node.input(1).is_quantized();
  if (node.op() != Op::MUL || !is_scaled) return 1;
  const auto scale = [](const Tensor& tensor) { return tensor.quantization.scales.front(); };
  return scale(node.input(0)) * scale(node.input(1)) >= scale(result) ? 3 : 1;
}

template <class Operation, class Quantized>
Operator declare_arithmetic(Op code, const OptionTable& options, int int16_version, int int64_version,
                            const std::vector<Variant>& others = {}) {
  std::vector<Variant> variants = {{{f32}, {f32}, 1, float_arithmetic<Operation>},
                                   {{i32}, {i32}, 1, integer_arithmetic<Operation, std::int32_t>},
                                   {{i64}, {i64}, int64_version, integer_arithmetic<Operation, std::int64_t>},
                                   {{u8}, {u8}, 1, quantized_arithmetic<Quantized, std::uint8_t>},
                                   {{i8}, {i8}, 2, quantized_arithmetic<Quantized, std::int8_t>},
                                   {{i16}, {i16}, int16_version, int16_arithmetic<Operation, Quantized>}};
  variants.insert(variants.end(), others.begin(), others.end());
  return {.code = code,
          .options = options,
          .inputs = {2},
          .shape = broadcast_shape,
          .variants = std::move(variants),
          .quantization = {QuantizationRule::Kind::kFree},
          .traits = kElementwise,
          .min_version = arithmetic_version};
}

}  // namespace

[[gnu::cold]] std::vector<Operator> arithmetic_operators() {
  return {
      declare_arithmetic<std::plus<>, QuantizedSum>(Op::ADD, {11, {{0, opt::activation}, {1, opt::power_of_two_int16}}},
                                                    3, 4, {{{f16}, {f16}, 6, via_float32}}),
      declare_arithmetic<std::minus<>, QuantizedSum>(Op::SUB,
                                                     {28, {{0, opt::activation}, {1, opt::power_of_two_int16}}}, 5, 4),
      declare_arithmetic<std::multiplies<>, QuantizedProduct>(
          Op::MUL, {21, {{0, opt::activation}}}, 4, 5,
          {{{c64}, {c64}, 6, complex_product},
           {{u32}, {u32}, 7, integer_arithmetic<std::multiplies<>, std::uint32_t>},
           {{f16}, {f16}, 8, via_float32}}),
      {.code = Op::SQUARED_DIFFERENCE,
       .options = {76},
       .inputs = {2},
       .shape = broadcast_shape,
       .variants = {{{f32}, {f32}, 1, float_squared_difference},
                    {{i32}, {i32}, 1, int32_squared_difference},
                    {{i8}, {i8}, 2, quantized_arithmetic<QuantizedSquaredDifference, std::int8_t>}},
       .quantization = {QuantizationRule::Kind::kFree},
       .traits = kElementwise},
      {.code = Op::ADD_N,
       .options = {82},
       .inputs = {1, Arity::kAny},
       .shape = equal_shapes,
       .variants = {{{f32}, {f32}, 1, add_all<float>}, {{i32}, {i32}, 1, add_all<std::uint32_t>}}},
  };
}

}  // namespace hone
