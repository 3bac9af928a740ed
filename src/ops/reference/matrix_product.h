#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/options.h"
#include "ops/reference/dynamic_range.h"

namespace hone {

namespace opt {
inline constexpr OptionKey<bool> asymmetric_inputs{"asymmetric_quantize_inputs"};
inline constexpr OptionKey<bool> adjoint_left{"adj_x"};
inline constexpr OptionKey<bool> adjoint_right{"adj_y"};
}  // namespace opt

/// A float vector times a matrix of float or integer weights, which has a row for each result.
class MatrixProduct {
 public:
  /// `weights` counts results along `channel_axis`, and its rows have `depth` elements.
  MatrixProduct(const Tensor& weights, int channel_axis, int depth, bool asymmetric);
  MatrixProduct(const Tensor& matrix, bool asymmetric) : MatrixProduct(matrix, 0, matrix.shape[1], asymmetric) {}

  /// Adds the product to `results`. UINT8 weights hold signed bytes, as old converters wrote them.
  void add(const void* weights, const float* input, float* results);

 private:
  int rows_;
  int depth_;
  bool asymmetric_;
  std::optional<WeightScales> scales_;
  std::vector<std::int16_t> steps_;
  /// One row; empty unless the weights are INT4.
  std::vector<std::int8_t> unpacked_;
};

/// Sets `results` to the bias, or to zeros where it is null.
void start_from_bias(const float* bias, int size, float* results);

}  // namespace hone
