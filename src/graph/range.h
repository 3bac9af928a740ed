// From a range of real values to the scale and zero point that cover it.
#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "graph/graph.h"

namespace hone {

/// It starts at 0 and only grows, since padding and ReLU need a stored value that is exactly 0.
struct Range {
  float low = 0;
  float high = 0;

  void include(Range other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
  }
  Range times(float factor) const { return {low * factor, high * factor}; }
  double width() const { return double{high} - low; }
};

/// The smallest and the largest of `values`, with no regard for 0. Nothing if one is not finite.
std::optional<Range> find_extremes(std::span<const float> values);

/// The range of a float constant. Fails, naming it, if a value is not finite.
Range constant_range(const Tensor& constant);

/// An infinity becomes the largest float of its sign, and NaN 0.
float nearest_finite(float value);

/// The range of a constant that may be a mask, whose values count as their nearest finite ones.
Range mask_range(const Tensor& constant);

/// One scale and zero point of an 8-bit type, or of INT16, which is symmetric. Even an empty range gets a scale above
/// 0.
Quantization cover_range(Range range, DataType type, double least_scale = 0);

/// The same with the zero point 0, for INT4, INT8 or INT16. The type's lowest value stays unused.
Quantization cover_symmetrically(Range range, DataType type, double least_scale = 0);

/// The real values that one scale and zero point span.
Range spanned_range(const Quantization& quantization, DataType type);

/// The same real values in another 8-bit type.
Quantization change_type(Quantization quantization, DataType from, DataType to);

/// Whether every zero point is 0.
inline bool is_symmetric(const Quantization& quantization) {
  return std::ranges::count(quantization.zero_points, 0) == std::ssize(quantization.zero_points);
}

/// How many elements in a row share a scale. The scales take turns on such runs.
std::int64_t run_of_one_scale(const Shape& shape, const Quantization& quantization);

}  // namespace hone
