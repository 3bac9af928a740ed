// Mathematical functions of one element.

#include <cmath>

#include "ops/reference/elementwise.h"
#include "ops/reference/quantized_function.h"
#include "ops/reference/transcendental.h"
#include "ops/schema/operator.h"
#include "ops/schema/tensor_keys.h"

namespace hone {
namespace {

using namespace types;
using Kind = QuantizationRule::Kind;

float negate(float x) { return -x; }
float absolute(float x) { return std::abs(x); }
float square(float x) { return x * x; }
float root(float x) { return std::sqrt(x); }
float inverse_root(float x) { return 1 / std::sqrt(x); }
float exponential(float x) { return std::exp(x); }
float logarithm(float x) { return std::log(x); }
float sine(float x) { return std::sin(x); }
float cosine(float x) { return std::cos(x); }
float error_function(float x) { return std::erf(x); }
float round_down(float x) { return std::floor(x); }
float round_upward(float x) { return std::ceil(x); }
float round_to_even(float x) { return std::nearbyint(x); }

template <class T>
Kernel sign(const NodeView& node) {
  return map_elements<T>(node, [](T x) { return (x > 0 ? 1 : 0) - (x < 0 ? 1 : 0); });
}

/// The stored integer, whatever its scale.
Kernel integer_negate(const NodeView& node) {
  return map_integers(node, [](std::int64_t x) { return wrapping<std::minus<>>(0, x); });
}

Kernel integer_absolute(const NodeView& node) {
  if (node.input(0).type == DataType::kInt32 || !node.input(0).is_quantized()) {
    return map_integers(node, [](std::int64_t x) { return std::abs(x); });
  }
  return map_integers(node, [zero = node.input(0).zero_point(), multiplier = to_output(node),
                             range = OutputRange(node.output(), Activation::kNone)](std::int64_t x) {
    return range.store(multiplier.apply(wrap(std::abs(x - zero))));
  });
}

Kernel quantized_logarithm(const NodeView& node) {
  const Tensor& output = node.output();
  const float lowest = static_cast<float>(integer_range(output.type).lowest - output.zero_point()) * output.scale();
  return map_reals(node, [lowest](float x) { return x <= 0 ? lowest : std::log(x); });
}

/// Cuts off the fraction, as LiteRT does.
Kernel quantized_root(const NodeView& node) {
  return map_integers(
      node, [scale = node.input(0).scale(), zero = node.input(0).zero_point(), output_scale = node.output().scale(),
             output_zero = node.output().zero_point(), range = integer_range(node.output().type)](std::int64_t x) {
        return quantize_value(std::trunc(std::sqrt(scale * static_cast<float>(x - zero)) / output_scale), 1,
                              output_zero, range);
      });
}

Kernel int8_inverse_root(const NodeView& node) {
  constexpr int kFractionBits = 20;
  const double factor = 1 / (double{std::sqrt(node.input(0).scale())} * node.output().scale());
  return map_integers(node,
                      [zero = node.input(0).zero_point(), multiplier = Multiplier::from(factor / (1 << kFractionBits)),
                       range = OutputRange(node.output(), Activation::kNone)](std::int64_t x) {
                        if (x <= zero) return range.bounds.high;
                        Multiplier inverse = inverse_root_multiplier(wrap(x - zero));
                        inverse.exponent += kFractionBits;
                        return range.store(multiplier.apply(inverse.apply(1)));
                      });
}

Kernel int16_inverse_root(const NodeView& node) {
  return map_reals(node,
                   [highest = 32767 * node.output().scale()](float x) { return x <= 0 ? highest : inverse_root(x); });
}

Kernel logical_not(const NodeView& node) {
  return map_elements<std::uint8_t>(node, [](std::uint8_t x) { return x == 0; });
}

Operator declare_math(Op code, int tag, std::vector<Variant> variants, Kind kind = Kind::kFloatOnly) {
  return {
      .code = code, .options = {tag}, .variants = std::move(variants), .quantization = {kind}, .traits = kElementwise};
}

Operator declare_float(Op code, int tag, PrepareKernel kernel, int float16_version = 1) {
  return declare_math(code, tag, {{{f32}, {f32}, 1, kernel}, {{f16}, {f16}, float16_version, via_float32}});
}

Operator declare_absolute() {
  Operator declared = declare_math(Op::ABS, 78,
                                   {{{f32}, {f32}, 1, float_function<absolute>},
                                    {{i8}, {i8}, 2, integer_absolute},
                                    {{i16}, {i16}, 3, integer_absolute},
                                    {{i32}, {i32}, 5, integer_absolute}},
                                   Kind::kFree);
  declared.min_version = [](const NodeView& node) {
    return node.input(0).type == DataType::kInt16 && !node.input(0).is_quantized() ? 4 : 1;
  };
  return declared;
}

}  // namespace

[[gnu::cold]] std::vector<Operator> math_operators() {
  return {
      declare_math(Op::NEG, 42,
                   {{{f32}, {f32}, 1, float_function<negate>},
                    {{f16}, {f16}, 1, via_float32},
                    {{i8}, {i8}, 1, integer_negate},
                    {{i16}, {i16}, 1, integer_negate},
                    {{i32}, {i32}, 1, integer_negate},
                    {{i64}, {i64}, 1, integer_negate}}),
      declare_absolute(),
      with(kSteep, declare_math(Op::SQRT, 0,
                                {{{f32}, {f32}, 1, float_function<root>},
                                 {{i8}, {i8}, 2, quantized_root},
                                 {{i16}, {i16}, 2, quantized_root}},
                                Kind::kFree)),
      with(kSteep | kHasPole, declare_math(Op::RSQRT, 0,
                                           {{{f32}, {f32}, 1, float_function<inverse_root>},
                                            {{i8}, {i8}, 2, int8_inverse_root},
                                            {{i16}, {i16}, 3, int16_inverse_root}},
                                           Kind::kFree)),
      with(kSteep, declare_math(Op::EXP, 33,
                                {{{f32}, {f32}, 1, float_function<exponential>},
                                 {{i8}, {i8}, 2, quantized_function<exponential>},
                                 {{i16}, {i16}, 2, quantized_function<exponential>}},
                                Kind::kFree)),
      with(kSteep | kHasPole, declare_math(Op::LOG, 0,
                                           {{{f32}, {f32}, 1, float_function<logarithm>},
                                            {{i8}, {i8}, 2, quantized_logarithm},
                                            {{i16}, {i16}, 2, quantized_logarithm}},
                                           Kind::kFree)),
      declare_math(Op::SQUARE, 66, {{{f32}, {f32}, 1, float_function<square>}}),
      with(kReadsAndWritesNumbers,
           with(kJumps, declare_math(Op::CEIL, 0, {{{f32}, {f32}, 1, float_function<round_upward>}}))),
      with(kReadsAndWritesNumbers, with(kJumps, declare_float(Op::FLOOR, 0, float_function<round_down>))),
      with(kReadsAndWritesNumbers, with(kJumps, declare_float(Op::ROUND, 0, float_function<round_to_even>))),
      with({ExactOperands::Kind::kAngle}, declare_float(Op::SIN, 0, float_function<sine>, 2)),
      with({ExactOperands::Kind::kAngle}, declare_float(Op::COS, 84, float_function<cosine>, 2)),
      with(kJumps, declare_math(Op::SIGN, 123,
                                {{{f32}, {f32}, 1, sign<float>},
                                 {{f64}, {f64}, 1, sign<double>},
                                 {{i32}, {i32}, 2, sign<std::int32_t>}})),
      declare_math(Op::LOGICAL_NOT, 63, {{{boolean}, {boolean}, 1, logical_not}}),
      {.code = Op::CUSTOM,
       .custom_name = kErf,
       .variants = {{{f32}, {f32}, 1, float_function<error_function>}},
       .traits = kElementwise},
  };
}

}  // namespace hone
