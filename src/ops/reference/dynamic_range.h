// Hybrid layers have integer weights and float activations. They quantise each input as it comes, multiply integers,
// and scale the sums back to floats.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/graph.h"

namespace hone {

/// A value becomes round(zero + value * inverse), within lowest..127.
struct RowQuantization {
  /// For values from `low` <= 0 to `high` >= 0. Where all are 0 or one is not finite, `inverse` is 0.
  static RowQuantization of_range(float low, float high, bool is_finite, bool asymmetric);

  /// NaN if a value is not finite.
  float size = 0;
  float inverse = 0;
  int zero = 0;
  float lowest = -127;
};

/// Writes `values` in 8-bit steps, less their zero point: within -127..127, or -255..255 if `asymmetric`.
/// Returns the size of a step, which is NaN if a value is not finite.
float quantize_input(std::span<const float> values, bool asymmetric, std::int16_t* steps);

/// Widens INT4 elements from `first` on. The low half of a byte comes first.
void unpack_int4(const void* packed, std::int64_t first, std::span<std::int8_t> values);

/// The scales of symmetric integer weights, by output channel.
class WeightScales {
 public:
  /// Fails unless there is one scale, or one for each index of `channel_axis`.
  WeightScales(const Tensor& weights, int channel_axis);

  float at(int channel) const { return scales_[channel * channel_stride_]; }

 private:
  std::vector<float> scales_;
  std::size_t channel_stride_ = 0;
};

}  // namespace hone
