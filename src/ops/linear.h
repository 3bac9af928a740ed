// The arithmetic that convolutions and fully connected layers share, whatever their geometry and backend.
#pragma once

#include <cstdint>
#include <vector>

#include "ops/activation.h"
#include "ops/fixed_point.h"
#include "ops/operator.h"

namespace hone {

/// How an 8-bit layer gets from its 32-bit sums to its output.
struct LinearQuantization {
  explicit LinearQuantization(const NodeView& node);

  std::int32_t input_zero_point;
  std::int32_t weight_zero_point = 0;
  OutputRange output;
  /// For each output channel. Convolutions have multipliers and round twice; FULLY_CONNECTED has factors and rounds
  /// once. The other list is empty.
  std::vector<Multiplier> multipliers;
  std::vector<double> factors;

  /// `sum` includes the bias.
  std::int32_t requantize(std::int32_t sum, int channel) const;
};

/// Fails unless the node's bias, if it has one, holds one value for each output channel.
void check_bias(const ShapeContext& context, int input, std::int32_t channels);

/// Reference kernels are written once over one of the next two: they sum product()s, and finish() each sum.
class FloatLinear {
 public:
  using Value = float;
  using Bias = float;
  using Sum = float;

  explicit FloatLinear(const NodeView& node);
  static Sum product(Value input, Value weight) { return input * weight; }
  Value finish(Sum sum, const Bias* bias, int channel) const {
    return bounds_.clamp(bias != nullptr ? sum + bias[channel] : sum);
  }

 private:
  Bounds<float> bounds_;
};

template <class T>
class QuantizedLinear {
 public:
  using Value = T;
  using Bias = std::int32_t;
  using Sum = std::uint32_t;  // Wraps where a signed sum would be undefined.

  explicit QuantizedLinear(const NodeView& node) : quantization_(node) {}
  Sum product(Value input, Value weight) const {
    return static_cast<Sum>((input - quantization_.input_zero_point) * (weight - quantization_.weight_zero_point));
  }
  Value finish(Sum sum, const Bias* bias, int channel) const {
    if (bias != nullptr) sum += static_cast<Sum>(bias[channel]);
    return static_cast<Value>(quantization_.requantize(static_cast<std::int32_t>(sum), channel));
  }

 private:
  LinearQuantization quantization_;
};

}  // namespace hone
