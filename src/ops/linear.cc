#include "ops/linear.h"

#include <cmath>

#include "ops/option_keys.h"
#include "ops/registry.h"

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
  require(!per_channel || weights.type != DataType::kUInt8, "UINT8 weights can have only one scale");
  if (weights.type == DataType::kUInt8 || (node.op() == Op::FULLY_CONNECTED && !per_channel)) {
    weight_zero_point = static_cast<std::int32_t>(stated.zero_points[0]);
  } else {
    for (const std::int64_t zero : stated.zero_points)
      require(zero == 0, "its weights have zero point {}, not 0", zero);
  }

  const double input_scale = node.input(layout.data).scale();
  const double output_scale = node.output().scale();
  for (int channel = 0; channel < weights.shape[layout.channel_axis]; ++channel) {
    const double factor = input_scale * stated.scales[per_channel ? channel : 0] / output_scale;
    if (node.op() == Op::FULLY_CONNECTED) {
      factors.push_back(factor);
    } else {
      multipliers.push_back(Multiplier::from(factor));
    }
  }
}

std::int32_t LinearQuantization::requantize(std::int32_t sum, int channel) const {
  if (factors.empty()) return output.store(multipliers[channel].apply(sum));
  return output.store(std::llround(std::clamp(sum * factors[channel], -0x1p40, 0x1p40)));
}

void check_bias(const ShapeContext& context, int input, std::int32_t channels) {
  if (!context.has_input(input)) return;
  unify_sizes(static_cast<std::int32_t>(element_count(context.shape(input))), channels,
              "the size of the bias and the number of output channels");
}

FloatLinear::FloatLinear(const NodeView& node) : bounds_(float_bounds(node.option(opt::activation))) {}

}  // namespace hone
