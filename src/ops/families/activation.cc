// Activations as nodes of their own: the ReLUs, LOGISTIC, TANH and HARD_SWISH.

#include <cmath>

#include "ops/elementwise.h"
#include "ops/operator.h"

namespace hone {
namespace {

using namespace types;
using Kind = QuantizationRule::Kind;

Kernel float_relu(const NodeView& node) {
  return map_elements<float>(node,
                             [bounds = float_bounds(activation_of(node.op()))](float x) { return bounds.clamp(x); });
}

template <class T>
Kernel quantized_relu(const NodeView& node) {
  return map_elements<T>(node, [zero = node.input(0).zero_point(),
                                multiplier = Multiplier::from(double{node.input(0).scale()} / node.output().scale()),
                                range = OutputRange(node.output(), activation_of(node.op()))](T x) {
    return range.store(multiplier.apply(x - zero));
  });
}

float logistic(float x) { return 1 / (1 + std::exp(-x)); }
float hyperbolic_tangent(float x) { return std::tanh(x); }
float hard_swish(float x) { return x * std::min(6.0F, std::max(0.0F, x + 3)) / 6; }

template <float (*Function)(float)>
Kernel float_function(const NodeView& node) {
  return map_elements<float>(node, Function);
}

/// Dequantises, applies the float function and quantises, multiplying by the reciprocal of the scale as LiteRT does.
template <float (*Function)(float), class T>
Kernel through_float(const NodeView& node) {
  return map_elements<T>(
      node, [scale = node.input(0).scale(), zero = node.input(0).zero_point(), reciprocal = 1 / node.output().scale(),
             output_zero = node.output().zero_point(), range = integer_range(node.output().type)](T x) {
        return quantize_value(Function(scale * static_cast<float>(x - zero)) * reciprocal, 1, output_zero, range);
      });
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

template <class T>
Kernel quantized_hard_swish(const NodeView& node) {
  return map_elements<T>(node, QuantizedHardSwish(node));
}

Operator declare_relu(Op code, int uint8_version, int int8_version) {
  return {.code = code,
          .variants = {{{f32}, {f32}, 1, float_relu},
                       {{u8}, {u8}, uint8_version, quantized_relu<std::uint8_t>},
                       {{i8}, {i8}, int8_version, quantized_relu<std::int8_t>}},
          .quantization = {Kind::kFree},
          .is_elementwise = true};
}

template <float (*Function)(float)>
Operator declare_squashing(Op code, float scale, std::int32_t zero_point) {
  return {.code = code,
          .variants = {{{f32}, {f32}, 1, float_function<Function>},
                       {{u8}, {u8}, 1, through_float<Function, std::uint8_t>},
                       {{i8}, {i8}, 2, through_float<Function, std::int8_t>}},
          .quantization = {Kind::kFixed, scale, zero_point},
          .is_elementwise = true};
}

}  // namespace

std::vector<Operator> activation_operators() {
  return {
      declare_relu(Op::RELU, 2, 2),
      declare_relu(Op::RELU6, 1, 2),
      declare_relu(Op::RELU_N1_TO_1, 1, 1),
      declare_squashing<logistic>(Op::LOGISTIC, 1.0F / 256, -128),
      declare_squashing<hyperbolic_tangent>(Op::TANH, 1.0F / 128, 0),
      {.code = Op::HARD_SWISH,
       .options = {91},
       .variants = {{{f32}, {f32}, 1, float_function<hard_swish>},
                    {{u8}, {u8}, 1, quantized_hard_swish<std::uint8_t>},
                    {{i8}, {i8}, 1, quantized_hard_swish<std::int8_t>}},
       .quantization = {Kind::kFree},
       .is_elementwise = true},
  };
}

}  // namespace hone
