// The arithmetic that convolutions and fully connected layers share, whatever their geometry and backend.
#pragma once

#include <cstdint>
#include <vector>

#include "ops/reference/activation.h"
#include "ops/reference/dynamic_range.h"
#include "ops/reference/fixed_point.h"
#include "ops/schema/operator.h"

namespace hone {

/// How an integer layer gets from its sums to its output.
struct LinearQuantization {
  explicit LinearQuantization(const NodeView& node);
  /// Of a BATCH_MATMUL, whose weights are its second input.
  static LinearQuantization of_matmul(const NodeView& node);

  std::int32_t input_zero_point;
  std::int32_t weight_zero_point = 0;
  OutputRange output;
  /// For each output channel. Convolutions have multipliers and round twice; FULLY_CONNECTED has factors and rounds
  /// once, unless its weights are INT16. The other list is empty.
  std::vector<Multiplier> multipliers;
  std::vector<double> factors;

  /// `sum` includes the bias.
  std::int32_t requantize(std::int32_t sum, int channel) const;
  std::int32_t requantize_wide(std::int64_t sum, int channel) const;

 private:
  LinearQuantization(std::int32_t input_zero, OutputRange range) : input_zero_point(input_zero), output(range) {}
};

/// Scales a 64-bit sum as LiteRT does: by the top 16 bits of the multiplier, rounding once.
std::int64_t scale_wide_sum(std::int64_t sum, Multiplier multiplier);

/// Fails unless the node's bias, if it has one, holds one value for each output channel.
void check_bias(const ShapeContext& context, int input, std::int32_t channels);

/// Gives INT4 weights as bytes, and others as they are.
class UnpackedWeights {
 public:
  explicit UnpackedWeights(const NodeView& node);
  const void* operator()(const void* stored);

 private:
  std::vector<std::int8_t> bytes_;
};

/// Reference kernels are written once over one of the next three. They pass each image or row through input(), sum
/// product()s, and finish() each sum.
class FloatLinear {
 public:
  using Stored = float;
  using Input = float;
  using Weight = float;
  using Output = float;
  using Sum = float;

  explicit FloatLinear(const NodeView& node);
  static const Input* input(const Stored* values) { return values; }
  static Sum product(Input value, Weight weight) { return value * weight; }
  Output finish(Sum sum, const void* bias, int channel) const {
    return bounds_.clamp(bias != nullptr ? sum + static_cast<const float*>(bias)[channel] : sum);
  }

 private:
  Bounds<float> bounds_;
};

/// Convolutions have no option for it. LiteRT is symmetric only in a CONV_2D of one group and one scale.
bool has_asymmetric_input(const NodeView& node);

/// A convolution with integer weights, which quantises each float image.
class DynamicRangeLinear {
 public:
  using Stored = float;
  using Input = std::int16_t;
  using Weight = std::int8_t;
  using Output = float;
  using Sum = std::int64_t;

  explicit DynamicRangeLinear(const NodeView& node);
  const Input* input(const Stored* image);
  static Sum product(Input value, Weight weight) { return value * weight; }
  Output finish(Sum sum, const void* bias, int channel) const {
    return real_.finish(static_cast<float>(sum) * scales_.at(channel) * step_, bias, channel);
  }

 private:
  FloatLinear real_;
  WeightScales scales_;
  bool asymmetric_;
  std::vector<std::int16_t> steps_;
  float step_ = 1;
};

/// Whether the bias, and with it each sum, has 64 bits.
bool has_wide_sums(const NodeView& node);

template <class In, class W = In, class Out = In>
class QuantizedLinear {
 public:
  using Stored = In;
  using Input = In;
  using Weight = W;
  using Output = Out;
  /// Wraps where a signed sum would be undefined.
  using Sum = std::conditional_t<sizeof(In) == 1, std::uint32_t, std::uint64_t>;

  explicit QuantizedLinear(const NodeView& node) : quantization_(node), is_wide_(has_wide_sums(node)) {}
  static const Input* input(const Stored* values) { return values; }
  Sum product(Input value, Weight weight) const {
    return static_cast<Sum>(value - quantization_.input_zero_point) *
           static_cast<Sum>(weight - quantization_.weight_zero_point);
  }
  Output finish(Sum sum, const void* bias, int channel) const {
    if (is_wide_) {
      if (bias != nullptr) sum += static_cast<Sum>(static_cast<const std::int64_t*>(bias)[channel]);
      return static_cast<Output>(quantization_.requantize_wide(static_cast<std::int64_t>(sum), channel));
    }
    if (bias != nullptr) sum += static_cast<Sum>(static_cast<const std::int32_t*>(bias)[channel]);
    if (sizeof(Weight) == 2)
      return static_cast<Output>(quantization_.requantize_wide(static_cast<std::int64_t>(sum), channel));
    return static_cast<Output>(quantization_.requantize(static_cast<std::int32_t>(sum), channel));
  }

 private:
  LinearQuantization quantization_;
  bool is_wide_;
};

}  // namespace hone
