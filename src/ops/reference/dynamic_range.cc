#include "ops/reference/dynamic_range.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace hone {
namespace {

/// Halves go away from zero.
int round_within(float value, float low, float high) {
  const float bounded = std::clamp(value, low, high);
  return static_cast<int>(bounded + std::copysign(0.49999997F, bounded));
}

}  // namespace

RowQuantization RowQuantization::of_range(float low, float high, bool is_finite, bool asymmetric) {
  if (!is_finite) return {std::numeric_limits<float>::quiet_NaN()};
  const float magnitude = std::max(-low, high);
  const double wide_size = (double{high} - low) / 255;
  const float size = asymmetric ? static_cast<float>(wide_size) : magnitude / 127;
  if (size < std::numeric_limits<float>::min()) return {};
  if (!asymmetric) return {size, 127 / magnitude};
  return {size, 1 / size, static_cast<int>(std::clamp(std::round(-128 - low / wide_size), -128.0, 127.0)), -128};
}

float quantize_input(std::span<const float> values, bool asymmetric, std::int16_t* steps) {
  float low = 0;
  float high = 0;
  bool is_finite = true;
  for (const float value : values) {
    low = std::min(low, value);
    high = std::max(high, value);
    is_finite = is_finite && std::isfinite(value);
  }
  const RowQuantization rule = RowQuantization::of_range(low, high, is_finite, asymmetric);
  if (rule.inverse == 0) {
    std::fill_n(steps, values.size(), 0);
    return rule.size;
  }
  for (const float value : values) {
    *steps++ = static_cast<std::int16_t>(
        round_within(static_cast<float>(rule.zero) + value * rule.inverse, rule.lowest, 127) - rule.zero);
  }
  return rule.size;
}

void unpack_int4(const void* packed, std::int64_t first, std::span<std::int8_t> values) {
  const auto* bytes = static_cast<const std::uint8_t*>(packed);
  for (std::int8_t& value : values) {
    const int nibble = (bytes[first >> 1] >> ((first & 1) * 4)) & 15;
    value = static_cast<std::int8_t>((nibble ^ 8) - 8);
    ++first;
  }
}

WeightScales::WeightScales(const Tensor& weights, int channel_axis) {
  require(!weights.blocks, "its weights cannot have blockwise scales");
  const Quantization& stated = weights.quantization;
  require(weights.is_quantized(), "its weights have no scale");
  for (const std::int64_t zero : stated.zero_points) require(zero == 0, "its weights have zero point {}, not 0", zero);
  scales_ = stated.scales;
  if (scales_.size() == 1) return;
  require(stated.axis == channel_axis && std::cmp_equal(scales_.size(), weights.shape[channel_axis]),
          "its weights have scales along axis {}, but output channels are axis {}", stated.axis, channel_axis);
  channel_stride_ = 1;
}

}  // namespace hone
