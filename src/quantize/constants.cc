#include "quantize/constants.h"

#include <cmath>

#include "base/text.h"
#include "graph/range.h"
#include "ops/reference/activation.h"
#include "ops/reference/dynamic_range.h"
#include "ops/schema/registry.h"
#include "quantize/gptq.h"

namespace hone {
namespace {

/// Finer weights would move no output, and fixed-point multipliers end at 2^-32.
constexpr double kSmallestMultiplier = 0x1p-24;
constexpr double kSmallestScale = 0x1p-100;

IntegerRange stored_range(DataType type) { return type == DataType::kInt4 ? IntegerRange{-8, 7} : integer_range(type); }

IntegerRange weight_range(DataType type) {
  const IntegerRange stored = stored_range(type);
  return {type == DataType::kUInt8 ? 0 : -stored.highest, stored.highest};
}

Tensor store(const Tensor& constant, DataType type, Quantization quantization, std::vector<std::int16_t> steps) {
  Tensor result{.name = constant.name, .type = type, .shape = constant.shape, .quantization = std::move(quantization)};
  const auto bits = static_cast<unsigned>(bit_width(type));
  std::vector<std::uint8_t> bytes(bits < 16 ? result.byte_size() : 0);
  for (std::size_t index = 0; bits < 16 && index < steps.size(); ++index)
    bytes[index * bits / 8] |= (static_cast<unsigned>(steps[index]) & ((1U << bits) - 1)) << (index * bits % 8);
  result.data = bits < 16 ? Bytes(std::move(bytes)) : Bytes(std::move(steps));
  return result;
}

/// The weights that share a scale.
struct Share {
  std::vector<float> values;
  /// What an error in each costs; empty if they are equal.
  std::vector<float> importance;
  /// At a finer scale, the bias and the products could overflow their sum.
  double least_scale = kSmallestScale;
};

Share share_of(const NodeView& layer, Interval outputs, std::span<const float> importance, std::span<const float> bias,
               const std::optional<LayerScales>& scales) {
  const WeightGrid grid(layer);
  const std::span<const float> values = layer.input(1).data.as<float>();
  // Kernels rescale sums of 32 bits, or of 48 for 16-bit inputs. Rounding can double a small weight.
  const bool is_wide = scales && scales->type == DataType::kInt16;
  const double largest_sum = is_wide ? 0x1p46 : 0x1p30;
  const double input_steps = !scales ? 0 : is_wide ? 32768 : 255;
  Share share;
  for (int output = outputs.begin; output < outputs.end; ++output) {
    double sum = scales && !bias.empty() ? std::abs(bias[output]) / scales->input : 0;
    for (int column = 0; column < grid.columns(); ++column) {
      share.values.push_back(values[grid.index(output, column)]);
      if (!importance.empty()) share.importance.push_back(importance[grid.index(output, column)]);
      sum += std::abs(share.values.back()) * input_steps;
    }
    share.least_scale = std::max(share.least_scale, sum / largest_sum);
  }
  if (scales) share.least_scale = std::max(share.least_scale, kSmallestMultiplier * scales->output / scales->input);
  return share;
}

Quantization cover(const Share& share, Range range, DataType type) {
  if (type == DataType::kUInt8) return cover_range(range, type, share.least_scale);
  const double scale = std::max(-range.low, range.high) / static_cast<double>(weight_range(type).highest);
  return {{static_cast<float>(std::max(scale, share.least_scale))}, {0}};
}

/// With few steps, clipping the largest weights can cost less than it gains.
Quantization choose_scale(const Share& share, DataType type, bool may_clip) {
  Range whole;
  whole.include(find_extremes(share.values).value_or(Range()));
  Quantization best = cover(share, whole, type);
  double least = HUGE_VAL;
  const IntegerRange limits = weight_range(type);
  constexpr int kTries = 12;
  // Later weights make up for rounding better than for clipping.
  constexpr float kClippingWeight = 2;
  for (int index = 0; may_clip && index < kTries; ++index) {
    const float kept = std::pow(0.92F, static_cast<float>(index));
    const Quantization tried = cover(share, {whole.low * kept, whole.high * kept}, type);
    const float scale = tried.scales[0];
    const float low = static_cast<float>(limits.lowest - tried.zero_points[0]) * scale;
    const float high = static_cast<float>(limits.highest - tried.zero_points[0]) * scale;
    double error = 0;
    for (std::size_t at = 0; at < share.values.size(); ++at) {
      const float clipping = share.values[at] - std::clamp(share.values[at], low, high);
      error += (clipping * clipping * kClippingWeight + scale * scale / 12) *
               (share.importance.empty() ? 1 : share.importance[at]);
    }
    if (error >= least) break;
    least = error;
    best = tried;
  }
  return best;
}

template <class T>
Tensor round_bias(const Tensor& bias, double input_scale, const std::vector<float>& weight_scales) {
  Quantization quantization{.zero_points = std::vector<std::int64_t>(weight_scales.size())};
  for (const float scale : weight_scales) quantization.scales.push_back(static_cast<float>(input_scale * scale));
  std::vector<T> stored;
  for (const float value : bias.data.as<float>()) {
    const double scale = input_scale * weight_scales[stored.size() % weight_scales.size()];
    stored.push_back(static_cast<T>(std::llround(value / scale)));
  }
  Tensor result = make_constant(bias.name, bias.shape, std::move(stored));
  result.quantization = std::move(quantization);
  return result;
}

}  // namespace

Tensor quantize_constant(const Tensor& constant, DataType type, const Quantization& quantization) {
  const std::span<const float> values = constant.data.as<float>();
  const std::size_t channels = quantization.scales.size();
  const std::size_t run = run_of_one_scale(constant.shape, quantization);
  const IntegerRange limits = stored_range(type);
  std::vector<std::int16_t> steps(values.size());
  for (std::size_t first = 0; first < values.size(); first += run) {
    const float scale = quantization.scales[first / run % channels];
    const auto zero = static_cast<std::int32_t>(quantization.zero_points[first / run % channels]);
    for (std::size_t index = first; index < first + run; ++index)
      steps[index] = static_cast<std::int16_t>(quantize_value(values[index], scale, zero, limits));
  }
  return store(constant, type, quantization, std::move(steps));
}

Tensor dequantize_constant(const Tensor& constant) {
  require(!constant.sparsity && !constant.blocks, "constant {} is sparse or blockwise", quote(constant.name));
  std::vector<float> values(constant.elements());
  const Quantization& grid = constant.quantization;
  const std::size_t run = run_of_one_scale(constant.shape, grid);
  const auto widen = [&](const auto& stored) {
    for (std::size_t index = 0; index < values.size(); ++index) {
      const std::size_t channel = index / run % grid.scales.size();
      const double steps = static_cast<double>(stored[index]) - static_cast<double>(grid.zero_points[channel]);
      values[index] = static_cast<float>(steps * grid.scales[channel]);
    }
  };
  if (constant.type == DataType::kInt4) {
    std::vector<std::int8_t> unpacked(values.size());
    unpack_int4(constant.data.data(), 0, unpacked);
    widen(unpacked);
  } else {
    visit_number_type(constant.type, [&]<class T>(T) { widen(constant.data.as<T>()); });
  }
  return make_constant(constant.name, constant.shape, std::move(values));
}

std::optional<Tensor> quantize_bias(const Tensor& bias, DataType activations, double input_scale,
                                    const std::vector<float>& weight_scales) {
  const bool is_wide = activations == DataType::kInt16;
  std::size_t channel = 0;
  for (const float value : bias.data.as<float>()) {
    const double steps = std::abs(value) / input_scale / weight_scales[channel++ % weight_scales.size()];
    if (!(steps <= (is_wide ? 0x1p46 : 0x1p30))) return std::nullopt;
  }
  return is_wide ? round_bias<std::int64_t>(bias, input_scale, weight_scales)
                 : round_bias<std::int32_t>(bias, input_scale, weight_scales);
}

QuantizedLayer quantize_layer(const NodeView& layer, WeightScheme scheme, std::optional<LayerScales> scales,
                              const QuantizeOptions& options) {
  const LinearLayout layout = linear_layout(layer);
  const Tensor& weights = layer.input(layout.weights);
  const int outputs = weights.shape[layout.channel_axis];
  constant_range(weights);
  std::vector<float> bias;
  if (layer.has_input(layout.bias)) {
    constant_range(layer.input(layout.bias));
    const std::span<const float> stated = layer.input(layout.bias).data.as<float>();
    bias.assign(stated.begin(), stated.end());
  }

  const bool by_channel = scheme.granularity == Granularity::kChannel;
  const bool may_clip = options.compensate_rounding && scheme.type == DataType::kInt4;
  const std::vector<float> importance = may_clip ? weight_importance(layer) : std::vector<float>();
  Quantization quantization{.axis = by_channel ? layout.channel_axis : 0};
  for (int first = 0; first < outputs; first += by_channel ? 1 : outputs) {
    const Share share = share_of(layer, {first, by_channel ? first + 1 : outputs}, importance, bias, scales);
    const Quantization own = choose_scale(share, scheme.type, may_clip);
    quantization.scales.push_back(own.scales[0]);
    quantization.zero_points.push_back(own.zero_points[0]);
  }

  RoundedWeights rounded = round_weights(layer, quantization, weight_range(scheme.type), options);
  QuantizedLayer result{store(weights, scheme.type, quantization, std::move(rounded.steps))};
  if (!rounded.bias_changes.empty()) bias.resize(outputs);
  for (std::size_t output = 0; output < rounded.bias_changes.size(); ++output)
    bias[output] += rounded.bias_changes[output];
  if (bias.empty()) return result;
  const Tensor real = make_constant(
      layer.has_input(layout.bias) ? layer.input(layout.bias).name : weights.name + "/bias", {outputs}, bias);
  if (!scales) {
    result.bias = real;
  } else {
    result.bias = scales->type == DataType::kInt16 ? round_bias<std::int64_t>(real, scales->input, quantization.scales)
                                                   : round_bias<std::int32_t>(real, scales->input, quantization.scales);
  }
  return result;
}

}  // namespace hone
