#include "ops/reference/linear.h"

#include <cmath>

#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"

namespace hone {

LinearQuantization::LinearQuantization(const NodeView& node)
    : input_zero_point(node.input(linear_layout(node).data).zero_point()),
      output(node.output(), node.option(opt::activation)) {
  const LinearLayout layout = linear_layout(node);
  const Tensor& weights = node.input(layout.weights);
  const Quantization& stated = weights.quantization;
  const bool per_channel = stated.scales.size() > 1;
  require(weights.is_quantized(), "its weights have no scale");
  require(!per_channel || stated.axis == layout.channel_axis,
          "its weights have scales along axis {}, but output channels are axis {}", stated.axis, layout.channel_axis);
  if (weights.type == DataType::kUInt8 || (node.op() == Op::FULLY_CONNECTED && !per_channel)) {
    weight_zero_point = static_cast<std::int16_t>(stated.zero_points[0]);
  } else {
    for (const std::int64_t zero : stated.zero_points)
      require(zero == 0, "its weights have zero point {}, not 0", zero);
  }

  const double input_scale = node.input(layout.data).scale();
  const double output_scale = node.output().scale();
  for (int channel = 0; channel < weights.shape[layout.channel_axis]; ++channel) {
    const double factor = input_scale * stated.scales[per_channel ? channel : 0] / output_scale;
    if (node.op() == Op::FULLY_CONNECTED && weights.type != DataType::kInt16) {
      factors.push_back(factor);
    } else {
      multipliers.push_back(Multiplier::from(factor));
    }
  }
}

LinearQuantization LinearQuantization::of_matmul(const NodeView& node) {
  LinearQuantization result(node.input(0).zero_point(), {node.output(), Activation::kNone});
  result.weight_zero_point = node.input(1).zero_point();
  result.multipliers.assign(
      node.output().shape.back(),
      Multiplier::from(double{node.input(0).scale()} * node.input(1).scale() / node.output().scale()));
  return result;
}

std::int32_t LinearQuantization::requantize(std::int32_t sum, int channel) const {
  if (factors.empty()) return output.store(multipliers[channel].apply(sum));
  return requantize_wide(sum, channel);
}

std::int32_t LinearQuantization::requantize_wide(std::int64_t sum, int channel) const {
  if (factors.empty()) return output.store(scale_wide_sum(sum, multipliers[channel]));
  return output.store(std::llround(std::clamp(static_cast<double>(sum) * factors[channel], -0x1p40, 0x1p40)));
}

std::int64_t scale_wide_sum(std::int64_t sum, Multiplier multiplier) {
  constexpr std::int64_t kLargestSum = std::int64_t{1} << 47;
  const std::int64_t mantissa = std::min<std::int64_t>((std::int64_t{multiplier.mantissa} + (1 << 15)) >> 16, 0x7FFF);
  const std::int64_t product = std::clamp(sum, -kLargestSum, kLargestSum) * mantissa;
  const int shift = 15 - multiplier.exponent;
  if (shift <= 0) return std::int64_t{saturate(product)} << -shift;
  return (product + (std::int64_t{1} << (shift - 1))) >> shift;
}

bool has_wide_sums(const NodeView& node) {
  const LinearLayout layout = linear_layout(node);
  if (node.has_input(layout.bias)) return node.input(layout.bias).type == DataType::kInt64;
  return node.input(layout.data).type == DataType::kInt16 && node.option(opt::quantized_bias_type) != DataType::kInt32;
}

UnpackedWeights::UnpackedWeights(const NodeView& node) {
  const Tensor& weights = node.input(linear_layout(node).weights);
  if (weights.type == DataType::kInt4) bytes_.resize(weights.elements());
}

const void* UnpackedWeights::operator()(const void* stored) {
  unpack_int4(stored, 0, bytes_);
  return bytes_.empty() ? stored : bytes_.data();
}

bool has_asymmetric_input(const NodeView& node) {
  const std::vector<float>& scales = node.input(1).quantization.scales;
  return node.op() != Op::CONV_2D || node.input(0).shape[3] != node.input(1).shape[3] ||
         std::adjacent_find(scales.begin(), scales.end(), std::not_equal_to()) != scales.end();
}

DynamicRangeLinear::DynamicRangeLinear(const NodeView& node)
    : real_(node),
      scales_(node.input(1), linear_layout(node).channel_axis),
      asymmetric_(has_asymmetric_input(node)),
      steps_(element_count(node.input(linear_layout(node).data).shape, 1, 4)) {}

const DynamicRangeLinear::Input* DynamicRangeLinear::input(const Stored* image) {
  step_ = quantize_input({image, steps_.size()}, asymmetric_, steps_.data());
  return steps_.data();
}

void check_bias(const ShapeContext& context, int input, std::int32_t channels) {
  if (!context.has_input(input)) return;
  unify_sizes(static_cast<std::int32_t>(element_count(context.shape(input))), channels,
              "the size of the bias and the number of output channels");
}

FloatLinear::FloatLinear(const NodeView& node) : bounds_(float_bounds(node.option(opt::activation))) {}

}  // namespace hone
