// From the values that a tensor takes to the range that its integers cover.
#pragma once

#include <span>
#include <vector>

#include "graph/topology.h"
#include "quantize/calibrate.h"

namespace hone {

/// Counts values in bins whose width doubles as needed, so that their bounds need not be known first.
class Histogram {
 public:
  static constexpr int kBins = 4096;

  /// All lie within `largest` of 0. Exact zeros, which any range keeps, are not binned.
  void add(std::span<const float> values, float largest);

  double centre(int bin) const { return (bin + 0.5 - kBins / 2.0) * 2 * limit_ / kBins; }
  const std::vector<double>& counts() const { return counts_; }
  double zeros() const { return zeros_; }

 private:
  std::vector<double> counts_ = std::vector<double>(kBins);
  double zeros_ = 0;
  /// A power of two.
  double limit_ = 0;
};

class RangeRecorder {
 public:
  /// All of these must outlive it.
  RangeRecorder(const Graph& graph, const Uses& uses, TensorId tensor, const QuantizeOptions& options);

  /// Returns whether all values are finite.
  bool add(const Shape& shape, std::span<const float> values);

  /// Nothing if no value was seen. The tensors that are computed from this one must have their results.
  std::optional<Calibrated> result() const;

 private:
  void add_extremes(Range sample);
  void add_channel_peaks(std::size_t channels, std::span<const float> values);
  void add_rows(std::size_t width, std::span<const float> values);
  Range stated_range() const;
  Range least_error_range() const;
  std::vector<float> shares() const;

  const Graph& graph_;
  const Uses& uses_;
  TensorId tensor_;
  const QuantizeOptions& options_;
  /// What the tensor becomes by nodes that only move it.
  TensorId moved_;
  bool feeds_softmax_ = false;
  bool borders_a_layer_ = false;

  std::int64_t runs_ = 0;
  bool was_not_finite_ = false;
  Range extremes_;
  ChannelPeaks channel_peaks_;
  /// Of each run for percentiles, and of the present batch for a moving average.
  std::vector<float> lows_;
  std::vector<float> highs_;
  std::optional<Range> average_;
  Histogram histogram_;
  /// For a SOFTMAX: some rows, and the least of all rows' largest values.
  std::vector<std::vector<float>> rows_;
  std::size_t kept_values_ = 0;
  float least_peak_ = std::numeric_limits<float>::max();
};

}  // namespace hone
