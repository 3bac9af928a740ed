// Fused activations, as the bounds to which a result is clamped.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "ops/schema/node_view.h"

namespace hone {

template <class T>
struct Bounds {
  T low;
  T high;

  /// NaN passes through.
  T clamp(T value) const { return std::min(std::max(value, low), high); }
};

inline bool is_clamp(Activation activation) {
  return activation != Activation::kTanh && activation != Activation::kSignBit;
}

/// Fails unless the activation is a clamp.
Bounds<float> float_bounds(Activation activation);

/// The same in the integers of `output`, and within its type.
Bounds<std::int32_t> quantized_bounds(Activation activation, const Tensor& output);

/// The activation that RELU, RELU6 or RELU_N1_TO_1 applies as a node of its own; kNone for other operators.
Activation activation_of(Op code);

inline float logistic(float x) { return 1 / (1 + std::exp(-x)); }

/// The last steps of most quantised kernels: add the output's zero point, and clamp.
struct OutputRange {
  std::int32_t zero_point = 0;
  Bounds<std::int32_t> bounds{};

  OutputRange() = default;
  OutputRange(const Tensor& output, Activation activation)
      : zero_point(output.zero_point()), bounds(quantized_bounds(activation, output)) {}

  std::int32_t store(std::int64_t value) const {
    return static_cast<std::int32_t>(std::clamp<std::int64_t>(value + zero_point, bounds.low, bounds.high));
  }
};

/// round(real / scale) + zero_point, with halves away from zero, clamped to `range`. NaN gives the zero point.
std::int32_t quantize_value(float real, float scale, std::int32_t zero_point, IntegerRange range);

}  // namespace hone
