#include "ops/reference/matrix_product.h"

#include <algorithm>

#include "ops/reference/dot.h"

namespace hone {

MatrixProduct::MatrixProduct(const Tensor& weights, int channel_axis, int depth, bool asymmetric)
    : rows_(weights.shape[channel_axis]), depth_(depth), asymmetric_(asymmetric) {
  if (weights.type == DataType::kFloat32) return;
  scales_.emplace(weights, channel_axis);
  steps_.resize(depth);
  if (weights.type == DataType::kInt4) unpacked_.resize(depth);
}

void MatrixProduct::add(const void* weights, const float* input, float* results) {
  if (!scales_) {
    for (int row = 0; row < rows_; ++row) {
      results[row] += dot(static_cast<const float*>(weights) + row * depth_, input, depth_);
    }
    return;
  }
  const float step = quantize_input({input, steps_.size()}, asymmetric_, steps_.data());
  for (int row = 0; row < rows_; ++row) {
    unpack_int4(weights, row * depth_, unpacked_);
    const auto* values = unpacked_.empty() ? static_cast<const std::int8_t*>(weights) + row * depth_ : unpacked_.data();
    results[row] += static_cast<float>(integer_dot(steps_.data(), values, depth_)) * (step * scales_->at(row));
  }
}

void start_from_bias(const float* bias, int size, float* results) {
  if (bias != nullptr) {
    std::copy_n(bias, size, results);
  } else {
    std::fill_n(results, size, 0.0F);
  }
}

}  // namespace hone
