#include "ops/reference/activation.h"

#include <cmath>
#include <limits>

#include "ops/schema/option_keys.h"

namespace hone {

Bounds<float> float_bounds(Activation activation) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  switch (activation) {
    case Activation::kNone:
      return {-kInfinity, kInfinity};
    case Activation::kRelu:
      return {0, kInfinity};
    case Activation::kReluN1To1:
      return {-1, 1};
    case Activation::kRelu6:
      return {0, 6};
    default:
      fail("the fused activation {} is not supported", opt::kActivationNames.at(static_cast<std::size_t>(activation)));
  }
}

Bounds<std::int32_t> quantized_bounds(Activation activation, const Tensor& output) {
  const IntegerRange range = integer_range(output.type);
  if (activation == Activation::kNone) return {range.lowest, range.highest};
  const Bounds<float> real = float_bounds(activation);
  return {quantize_value(real.low, output.scale(), output.zero_point(), range),
          quantize_value(real.high, output.scale(), output.zero_point(), range)};
}

Activation activation_of(Op code) {
  if (code == Op::RELU) return Activation::kRelu;
  if (code == Op::RELU6) return Activation::kRelu6;
  return code == Op::RELU_N1_TO_1 ? Activation::kReluN1To1 : Activation::kNone;
}

std::int32_t quantize_value(float real, float scale, std::int32_t zero_point, IntegerRange range) {
  const double steps = std::round(real / scale);
  if (std::isnan(steps)) return zero_point;
  return static_cast<std::int32_t>(std::clamp<double>(steps + zero_point, range.lowest, range.highest));
}

}  // namespace hone
