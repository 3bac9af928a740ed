// What rounding a tensor or a layer's weights costs, given the gradient that the outputs send there.
#pragma once

#include <span>
#include <vector>

#include "graph/range.h"
#include "quantize/mending/sensitivity.h"

namespace hone {

/// Sums over the runs of one tensor.
class RoundingNoise {
 public:
  void add(const Tensor& values, std::span<const float> gradient, Range narrow, Range whole, Range wide);
  TensorNoise mean(double runs) const;

 private:
  /// Independent errors add their squares, which is the steadier figure. Errors that pull one way, as when many small
  /// values all round to 0, show only in the square of their sum.
  struct Sums {
    void add(std::span<const float> values, std::span<const float> gradient, Range range, DataType type);
    double total() const { return std::max(independent, joint); }

    double independent = 0;
    double joint = 0;
  };

  Sums narrow_;
  Sums unclipped_;
  Sums roomy_;
  Sums wide_;
  double by_row_ = 0;
  double by_run_ = 0;
};

/// The sum of (value * weight)^2, without masks.
double weighted_power(std::span<const float> values, std::span<const float> weights);

/// The step of each output channel of a convolution or a fully connected layer.
std::vector<float> weight_steps(const NodeView& layer, DataType type, Granularity granularity);

/// For a layer whose tensors hold the values of a run.
double weight_noise(const NodeView& layer, std::span<const float> steps, std::span<const float> gradient);

}  // namespace hone
