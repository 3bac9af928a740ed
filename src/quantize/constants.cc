#include "quantize/constants.h"

#include <cmath>

#include "ops/activation.h"
#include "ops/registry.h"
#include "quantize/range.h"

namespace hone {
namespace {

constexpr IntegerRange kSymmetricInt8 = {-127, 127};
constexpr double kLargestInputSteps = 255;
/// Half of what 32 bits hold: rounding can double a small weight.
constexpr double kLargestSum = 0x1p30;
/// Finer weights would move no output, and fixed-point multipliers end at 2^-32.
constexpr double kSmallestMultiplier = 0x1p-24;

/// Calls `visit(channel, first, last)` for each run of elements that belongs to one index of `axis`.
template <class Visit>
void for_each_run(const Tensor& tensor, int axis, const Visit& visit) {
  const auto run = static_cast<std::size_t>(element_count(tensor.shape, axis + 1, rank_of(tensor.shape)));
  const auto count = static_cast<std::size_t>(tensor.elements());
  for (std::size_t first = 0; first < count; first += run) visit(first / run % tensor.shape[axis], first, first + run);
}

Tensor round_values(const Tensor& constant, DataType type, const Quantization& quantization, IntegerRange limits) {
  const std::span<const float> values = constant.data.as<float>();
  std::vector<std::uint8_t> stored(values.size());
  const auto round_run = [&](std::size_t channel, std::size_t first, std::size_t last) {
    const auto zero = static_cast<std::int32_t>(quantization.zero_points[channel]);
    for (std::size_t index = first; index < last; ++index) {
      stored[index] =
          static_cast<std::uint8_t>(quantize_value(values[index], quantization.scales[channel], zero, limits));
    }
  };
  if (quantization.scales.size() > 1) {
    for_each_run(constant, quantization.axis, round_run);
  } else {
    round_run(0, 0, values.size());
  }
  return {.name = constant.name,
          .type = type,
          .shape = constant.shape,
          .quantization = quantization,
          .data = Bytes(std::move(stored))};
}

struct Channel {
  double largest_weight = 0;
  /// At a finer weight scale, the bias and the products could overflow their sum.
  double least_scale = 0;
};

std::vector<Channel> measure_channels(const Tensor& weights, int axis, std::span<const float> bias,
                                      double input_scale) {
  const std::span<const float> values = weights.data.as<float>();
  std::vector<Channel> channels(weights.shape[axis]);
  for_each_run(weights, axis, [&](std::size_t channel, std::size_t first, std::size_t last) {
    for (std::size_t index = first; index < last; ++index) {
      const double size = std::abs(values[index]);
      channels[channel].largest_weight = std::max(channels[channel].largest_weight, size);
      channels[channel].least_scale += size * (kLargestInputSteps / kLargestSum);
    }
  });
  for (std::size_t channel = 0; channel < bias.size(); ++channel) {
    channels[channel].least_scale += std::abs(bias[channel]) / input_scale / kLargestSum;
  }
  return channels;
}

Channel widest_of(const std::vector<Channel>& channels) {
  Channel widest;
  for (const Channel& channel : channels) {
    widest = {std::max(widest.largest_weight, channel.largest_weight),
              std::max(widest.least_scale, channel.least_scale)};
  }
  return widest;
}

Tensor round_bias(const Tensor& bias, double input_scale, const std::vector<float>& weight_scales) {
  Quantization quantization{.zero_points = std::vector<std::int64_t>(weight_scales.size())};
  for (const float scale : weight_scales) quantization.scales.push_back(static_cast<float>(input_scale * scale));
  std::vector<std::int32_t> stored;
  for (const float value : bias.data.as<float>()) {
    const double scale = input_scale * weight_scales[stored.size() % weight_scales.size()];
    stored.push_back(static_cast<std::int32_t>(std::llround(value / scale)));
  }
  Tensor result = make_constant(bias.name, {static_cast<std::int32_t>(bias.elements())}, std::move(stored));
  result.quantization = std::move(quantization);
  return result;
}

}  // namespace

Tensor quantize_constant(const Tensor& constant, DataType type, const Quantization& quantization) {
  return round_values(constant, type, quantization, integer_range(type));
}

QuantizedLayer quantize_layer(const NodeView& layer, double input_scale, double output_scale,
                              const QuantizeOptions& options) {
  const LinearLayout layout = linear_layout(layer);
  const Tensor& weights = layer.input(layout.weights);
  const Tensor* bias = layer.has_input(layout.bias) ? &layer.input(layout.bias) : nullptr;
  const Range range = constant_range(weights);
  if (bias != nullptr) constant_range(*bias);

  std::vector<Channel> channels = measure_channels(
      weights, layout.channel_axis, bias != nullptr ? bias->data.as<float>() : std::span<const float>(), input_scale);
  if (options.granularity == Granularity::kLayer) channels = {widest_of(channels)};
  const double finest = kSmallestMultiplier * output_scale / input_scale;

  QuantizedLayer result;
  if (options.type == DataType::kUInt8) {
    result.weights = quantize_constant(weights, options.type,
                                       cover_range(range, options.type, std::max(channels[0].least_scale, finest)));
  } else {
    Quantization symmetric{.zero_points = std::vector<std::int64_t>(channels.size()),
                           .axis = options.granularity == Granularity::kChannel ? layout.channel_axis : 0};
    for (const Channel& channel : channels) {
      symmetric.scales.push_back(
          static_cast<float>(std::max({channel.largest_weight / kSymmetricInt8.highest, channel.least_scale, finest})));
    }
    result.weights = round_values(weights, options.type, symmetric, kSymmetricInt8);
  }
  if (bias != nullptr) result.bias = round_bias(*bias, input_scale, result.weights.quantization.scales);
  return result;
}

}  // namespace hone
