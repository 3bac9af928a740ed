// Activations as nodes of their own: the ReLUs, LOGISTIC, TANH, HARD_SWISH, ELU and GELU.

#include <cmath>
#include <numbers>

#include "ops/reference/elementwise.h"
#include "ops/reference/quantized_function.h"
#include "ops/schema/operator.h"

namespace hone {
namespace {

using namespace types;
using Kind = QuantizationRule::Kind;

Kernel float_relu(const NodeView& node) {
  return map_elements<float>(node, [bounds = relu_bounds(node)](float x) { return bounds.clamp(x); });
}

Kernel quantized_relu(const NodeView& node) {
  return map_integers(node, [zero = node.input(0).zero_point(), multiplier = to_output(node), range = relu_range(node)](
                                std::int64_t x) { return range.store(multiplier.apply(wrap(x - zero))); });
}

/// Has no branch, which the signs of activations would defeat.
float leak(float x, float slope) { return std::max(x, 0.0F) + std::min(x, 0.0F) * slope; }

Kernel float_leaky_relu(const NodeView& node) {
  return map_elements<float>(node, [slope = node.option(opt::alpha)](float x) { return leak(x, slope); });
}

Kernel float_prelu(const NodeView& node) {
  return map_pairs<float>(node, [](float x, float slope) { return leak(x, slope); });
}

Kernel quantized_leaky_relu(const NodeView& node) {
  return map_integers(node, [zero = node.input(0).zero_point(), above = to_output(node),
                             below = to_output(node, node.option(opt::alpha)),
                             range = OutputRange(node.output(), Activation::kNone)](std::int64_t x) {
    return range.store((x >= zero ? above : below).apply(wrap(x - zero)));
  });
}

template <class T, class Slope = T>
Kernel quantized_prelu(const NodeView& node) {
  return map_pairs<T, T, Slope>(
      node, [zero = node.input(0).zero_point(), slope_zero = node.input(1).zero_point(),
             multipliers = std::array{to_output(node), to_output(node, node.input(1).scale())},
             range = OutputRange(node.output(), Activation::kNone)](T stored, Slope slope) {
        const std::int64_t x = stored - zero;
        return range.store(multipliers[x < 0 ? 1 : 0].apply(saturate(x * (x < 0 ? slope - slope_zero : 1))));
      });
}

float hyperbolic_tangent(float x) { return std::tanh(x); }
float hard_swish(float x) { return x * std::min(6.0F, std::max(0.0F, x + 3)) / 6; }

float elu(float x) { return x < 0 ? std::expm1(x) : x; }
float exact_gelu(float x) { return 0.5F * x * std::erfc(x * (-std::numbers::sqrt2_v<float> / 2)); }

float approximate_gelu(float x) {
  constexpr auto kRootOfTwoOverPi = static_cast<float>(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return 0.5F * x * (1 + std::tanh(kRootOfTwoOverPi * (x + 0.044715F * x * x * x)));
}

Kernel gelu(const NodeView& node) {
  const auto function = node.option(opt::approximate) ? approximate_gelu : exact_gelu;
  return node.output().type == DataType::kFloat32 ? map_elements<float>(node, function) : map_reals(node, function);
}

/// HARD_SWISH in 16-bit fixed point: x on the output's scale, times a gate of (x / 3 + 1) / 2 in 0..1.
class QuantizedHardSwish {
 public:
  explicit QuantizedHardSwish(const NodeView& node)
      : zero_point_(node.input(0).zero_point()), output_(node.output(), Activation::kNone) {
    const float fine_scale = node.input(0).scale() / kFineSteps;
    to_output_ = narrow(Multiplier::from(fine_scale / node.output().scale()));
    to_gate_ = narrow(Multiplier::from(fine_scale / (3.0F / 32768)));
    require(to_output_.exponent <= 0, "its input scale is 128 or more times its output scale");
  }

  std::int32_t operator()(std::int32_t stored) const {
    const std::int32_t x = (stored - zero_point_) * kFineSteps;
    std::int32_t gate = x;
    // Only the last doubling may saturate the result, so it comes after the multiplication.
    if (to_gate_.exponent > 0) gate = saturate_16(std::int64_t{gate} << (to_gate_.exponent - 1));
    gate = multiply_q15(gate, to_gate_.mantissa);
    gate = to_gate_.exponent > 0 ? saturate_16(std::int64_t{gate} * 2) : shift_right_rounded(gate, -to_gate_.exponent);
    gate = (gate + 32768) >> 1;
    const std::int32_t product = gate * multiply_q15(x, to_output_.mantissa) / 32768;
    return output_.store(shift_right_rounded(product, -to_output_.exponent));
  }

 private:
  static constexpr int kFineSteps = 128;

  static std::int32_t saturate_16(std::int64_t value) {
    return static_cast<std::int32_t>(std::clamp<std::int64_t>(value, -32768, 32767));
  }
  static std::int32_t multiply_q15(std::int32_t a, std::int32_t b) { return saturate_16((a * b + (1 << 14)) >> 15); }
  static Multiplier narrow(Multiplier wide) {
    return {saturate_16((std::int64_t{wide.mantissa} + (1 << 15)) >> 16), wide.exponent};
  }

  std::int32_t zero_point_;
  OutputRange output_;
  Multiplier to_output_;
  Multiplier to_gate_;
};

Kernel quantized_hard_swish(const NodeView& node) { return map_integers(node, QuantizedHardSwish(node)); }

Operator declare_activation(Op code, OptionTable options, std::vector<Variant> variants) {
  return {.code = code,
          .options = std::move(options),
          .variants = std::move(variants),
          .quantization = {Kind::kFree},
          .traits = kElementwise};
}

Operator declare_relu(Op code, std::initializer_list<TypeVersion> quantized) {
  std::vector<Variant> variants = for_each_type(quantized, {same}, {same}, quantized_relu);
  variants.insert(variants.begin(), {{f32}, {f32}, 1, float_relu});
  return declare_activation(code, {}, std::move(variants));
}

template <float (*Function)(float)>
Operator declare_squashing(Op code, float scale, std::int32_t zero_point) {
  return {.code = code,
          .variants = {{{f32}, {f32}, 1, float_function<Function>},
                       {{f16}, {f16}, 1, via_float32},
                       {{u8}, {u8}, 1, quantized_function<Function>},
                       {{i8}, {i8}, 2, quantized_function<Function>},
                       {{i16}, {i16}, 3, squash_int16}},
          .quantization = {Kind::kFixed, scale, zero_point},
          .traits = kElementwise};
}

}  // namespace

[[gnu::cold]] std::vector<Operator> activation_operators() {
  return {
      with(kHomogeneous, declare_relu(Op::RELU, {{u8 | i8, 2}, {i16, 3}})),
      declare_relu(Op::RELU6, {{u8, 1}, {i8, 2}, {i16, 3}}),
      declare_relu(Op::RELU_N1_TO_1, {{u8 | i8}}),
      declare_relu(Op::RELU_0_TO_1, {{u8 | i8}}),
      declare_squashing<logistic>(Op::LOGISTIC, 1.0F / 256, -128),
      declare_squashing<hyperbolic_tangent>(Op::TANH, 1.0F / 128, 0),
      declare_activation(Op::HARD_SWISH, {91},
                         {{{f32}, {f32}, 1, float_function<hard_swish>},
                          {{u8}, {u8}, 1, quantized_hard_swish},
                          {{i8}, {i8}, 1, quantized_hard_swish}}),
      declare_activation(Op::ELU, {},
                         {{{f32}, {f32}, 1, float_function<elu>}, {{i8}, {i8}, 1, quantized_function<elu>}}),
      declare_activation(Op::GELU, {116, {{0, opt::approximate}}},
                         {{{f32}, {f32}, 1, gelu},
                          {{f16}, {f16}, 3, via_float32},
                          {{u8}, {u8}, 2, gelu},
                          {{i8}, {i8}, 2, gelu},
                          {{i16}, {i16}, 2, gelu}}),
      with(kHomogeneous, declare_activation(Op::LEAKY_RELU, {75, {{0, opt::alpha}}},
                                            {{{f32}, {f32}, 1, float_leaky_relu},
                                             {{u8}, {u8}, 1, quantized_leaky_relu},
                                             {{i8}, {i8}, 1, quantized_leaky_relu},
                                             {{i16}, {i16}, 2, quantized_leaky_relu}})),
      {.code = Op::PRELU,
       .inputs = {2},
       .shape = broadcast_shape,
       .variants = {{{f32}, {f32}, 1, float_prelu},
                    {{u8}, {u8}, 1, quantized_prelu<std::uint8_t>},
                    {{i8}, {i8}, 1, quantized_prelu<std::int8_t>},
                    {{i16, i8}, {i16}, 1, quantized_prelu<std::int16_t, std::int8_t>}},
       .quantization = {Kind::kFree},
       .traits = kHomogeneous | kElementwise},
  };
}

}  // namespace hone
