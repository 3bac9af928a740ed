// What a run of the quantiser says of its result.
#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "quantize/quantize.h"
#include "tools/report/accuracy.h"

namespace hone::tools {

struct QuantizationReport {
  /// A language model against its original, on text that calibration has not seen.
  struct Text {
    std::size_t tokens;
    double perplexity_before;
    double perplexity;
    double agreement;
    double divergence;
  };

  std::string input;
  std::string output;
  /// Empty if the model was only converted.
  std::string settings;
  /// How far the passes moved the outputs.
  std::string check = "unchecked";
  /// Empty unless the file is for TensorFlow Lite or LiteRT.
  std::string oldest_runtime;
  std::size_t bytes_before = 0;
  std::size_t bytes = 0;
  std::size_t operators_before = 0;
  std::size_t operators = 0;
  /// No data was given.
  bool is_drawn = false;
  /// Without rows if Hone cannot run the model.
  Measured<OutputAccuracy> outputs;
  Measured<LayerAccuracy> layers;
  std::optional<Text> text;
  std::vector<Raise> raises;
  std::vector<std::string> reasons;
  std::vector<std::string> warnings;

  /// "24 calibration samples"
  std::string describe_samples(std::int64_t count) const;
  /// Those that cost the outputs most, worst first.
  std::vector<LayerAccuracy> worst_layers() const;
};

/// The lines on the outputs and the worst layers.
std::string format_accuracy(const QuantizationReport& report);

/// In the words of ONE's circle-eval-diff.
std::string format_metrics(const Measured<OutputAccuracy>& outputs, const std::set<Metric>& metrics);

}  // namespace hone::tools
