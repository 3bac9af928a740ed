// What quantisation has cost, at the outputs and at each layer. Samples are taken one at a time.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/compare/comparison.h"
#include "tools/report/metric.h"

namespace hone::tools {

/// ONE's figures of one output, each the mean over the samples.
class MetricSums {
 public:
  /// The top k are those of each run of `classes` values.
  void add(std::span<const double> expected, std::span<const double> actual, std::size_t classes);
  double mean(Metric metric) const;

 private:
  void add(Metric metric, double value);

  std::array<double, kMetricNames.size()> sums_{};
  std::array<double, kMetricNames.size()> counts_{};
};

struct OutputAccuracy {
  /// SIGNATURE/NAME, for a graph other than the first.
  std::string name;
  Difference difference;
  MetricSums metrics;
  /// It is one row of numbers for each item of the batch.
  bool looks_like_scores = false;
};

struct LayerAccuracy {
  TensorPair tensors;
  /// In the float model; kNoNode for an input.
  NodeId node = kNoNode;
  std::string name;
  /// "INPUT" for the rounding of an input.
  std::string op;
  /// Against the float model: with the error of all that came before.
  double sqnr = 0;
  /// Against the float layer, given the quantised layer's own inputs: only the error that it adds.
  double own_sqnr = 0;
  /// What the outputs would keep if no other layer were quantised.
  double output_sqnr = 0;
};

template <class Row>
struct Measured {
  std::int64_t samples = 0;
  std::vector<Row> rows;
};

/// A float graph, its quantised twin, and samples for the first.
struct Twins {
  Entry original;
  Entry quantized;
  Samples samples;
  TrialOptions options;
  /// May be empty.
  decltype(QuantizeOptions::progress) progress;
};

enum class Extent { kQuick, kAllSamples };

Measured<OutputAccuracy> measure_outputs(const Twins& twins, Extent extent);

/// For the float tensors that both have by name, in the order in which they are computed, but for the scores of a large
/// attention. `blame` is an Assessment's.
Measured<LayerAccuracy> measure_layers(const Twins& twins, const std::map<TensorId, double>& blame);

}  // namespace hone::tools
