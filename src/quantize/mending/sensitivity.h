// What each rounding in a graph would cost its outputs, from one run forward and one back for each of a few samples.
//
// The outputs get a gradient of random signs, scaled by their signal. Where that arrives at a tensor as g, an error e
// there adds (g . e)^2, on average, to the outputs' noise over signal. That holds while errors are small, which is all
// that a ranking needs.
#pragma once

#include <vector>

#include "quantize/mending/judge.h"
#include "quantize/selection.h"

namespace hone {

/// For a range with room for inputs that go past all samples.
inline constexpr float kRoomyRange = 1.5F;

struct TensorNoise {
  /// In 8 bits, over the range that the tensor has with its WiderRange or without one.
  double in_8_bits(const Tensor& tensor) const {
    const auto* wider = tensor.annotations.find<WiderRange>();
    return wider == nullptr ? narrow : wider->times_extremes > 1 ? roomy : unclipped;
  }

  /// In 8 bits over its calibrated range, over its extremes, and over kRoomyRange times those.
  double narrow = 0;
  double unclipped = 0;
  double roomy = 0;
  double wide = 0;
  /// In 8 bits with a range found in each run: for each row of its last axis, and for all of it.
  double by_row = 0;
  double by_run = 0;
  /// Its mean size on the samples.
  double elements = 0;
};

struct NodeNoise {
  /// Of its narrow weights.
  double weights = 0;
  double multiply_adds = 0;
};

/// Each figure is a sum over the outputs' parts of noise over signal.
struct Sensitivity {
  std::vector<TensorNoise> tensors;
  std::vector<NodeNoise> nodes;
};

/// For the judge's graph in a calibrated module, on as many of its samples as `budget` multiply-adds allow, but no
/// fewer than `least_samples`.
Sensitivity measure_sensitivity(const Module& calibrated, const Judge& judge, double budget, double least_samples,
                                const QuantizeOptions& options);

/// What a node adds on a rung besides the rounding of the tensors around it: by its constants, and by a dynamic range.
double own_noise(const NodeView& node, Rung rung, const Sensitivity& sensitivity);

/// Whether it has constants that shrink even if it computes in float.
bool has_weights(const NodeView& node);

}  // namespace hone
