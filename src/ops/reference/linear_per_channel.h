// ONE's UINT8 layers, whose weights have a scale and a zero point for each output channel. TFLite has none such.
#pragma once

#include "ops/reference/linear.h"
#include "ops/schema/registry.h"

namespace hone {

inline bool has_per_channel_zero_points(const NodeView& layer) {
  const Tensor& weights = layer.input(1);
  return weights.type == DataType::kUInt8 && layer.output().type != DataType::kFloat32 &&
         weights.quantization.scales.size() > 1;
}

/// Gives the weights less their zero points.
class CentredWeights {
 public:
  explicit CentredWeights(const NodeView& node)
      : zero_points_(node.input(1).quantization.zero_points),
        run_(element_count(node.input(1).shape, linear_layout(node).channel_axis + 1, rank_of(node.input(1).shape))),
        values_(node.input(1).elements()) {}

  const void* operator()(const void* stored) {
    for (std::size_t index = 0; index < values_.size(); ++index) {
      values_[index] = static_cast<std::int16_t>(static_cast<const std::uint8_t*>(stored)[index] -
                                                 zero_points_[index / run_ % zero_points_.size()]);
    }
    return values_.data();
  }

 private:
  std::vector<std::int64_t> zero_points_;
  std::size_t run_;
  std::vector<std::int16_t> values_;
};

/// Rounds as the layer does with one scale.
class LinearPerChannel : public QuantizedLinear<std::uint8_t> {
 public:
  using Weight = std::int16_t;

  explicit LinearPerChannel(const NodeView& node)
      : QuantizedLinear(node), input_zero_point_(node.input(linear_layout(node).data).zero_point()) {}
  Sum product(Input value, Weight weight) const { return static_cast<Sum>((value - input_zero_point_) * weight); }

 private:
  std::int32_t input_zero_point_;
};

/// What turns stored weights into those of `Linear`.
template <class Linear>
using WeightsFor = std::conditional_t<std::is_same_v<Linear, LinearPerChannel>, CentredWeights, UnpackedWeights>;

/// The kernel for a node with UINT8 weights.
template <PrepareKernel kByLayer, PrepareKernel kByChannel>
Kernel by_granularity(const NodeView& node) {
  return has_per_channel_zero_points(node) ? kByChannel(node) : kByLayer(node);
}

}  // namespace hone
