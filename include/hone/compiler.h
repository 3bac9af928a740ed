// The compiler's steps. Each gives a new model, with the names and order of inputs and outputs unchanged.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hone/export.h"
#include "hone/model.h"
#include "hone/types.h"

namespace hone {

struct Compiled {
  Model model;
  /// What the user should know of the result, one line each.
  std::vector<std::string> warnings;
};

/// Applies every rewrite that keeps the answers and does not make the file larger.
HONE_API Compiled optimize(const Model& model);

/// How many scales the weights of a layer get: one for each output channel, or one in all.
enum class Granularity { kChannel, kLayer };

/// How the range of a computed tensor is chosen.
enum class RangeMethod {
  kMinMax,         ///< The smallest and the largest value in any sample.
  kPercentile,     ///< `min_percentile` of each sample's smallest value, and `max_percentile` of its largest.
  kMovingAverage,  ///< A moving average of the extremes of each batch of samples.
  kLeastError,     ///< The range for which rounding and clipping together cost least.
};

/// Fills the buffer of each of the model's inputs, in their declared order and with their own types, with the sample
/// of the given number. Returns false if there is no such sample. Numbers count up from 0, and may start over.
using SampleSource = std::function<bool(std::int64_t number, std::span<const std::span<std::byte>> inputs)>;

struct LayerPrecision {
  /// The name of a layer's output, in which * stands for any text and ? for one character.
  std::string pattern;
  /// Of its activations. With kFloat32 its weights stay floats too.
  DataType type = DataType::kFloat32;
  std::optional<Granularity> granularity;
};

struct QuantizeOptions {
  /// Of the activations: kInt8, kUInt8 or kInt16; or kFloat32, for a model of which only the weights shrink. Unless
  /// this or `weight_type` is set, Hone chooses: int8, with as much raised as it takes to keep the answers on the
  /// samples.
  std::optional<DataType> type;
  Granularity granularity = Granularity::kChannel;
  RangeMethod ranges = RangeMethod::kLeastError;
  float min_percentile = 1;
  float max_percentile = 99;
  /// What the model's float inputs and outputs become. Unless set, `type`, or what Hone chooses.
  std::optional<DataType> input_type;
  std::optional<DataType> output_type;
  /// For calibration; 0 means one for each core. The result does not depend on it.
  int threads = 1;

  /// Unless set, kUInt8 for such activations, and else kInt8. kInt16 activations may have kInt16 weights, and kFloat32
  /// ones kInt4 or kFloat16.
  std::optional<DataType> weight_type;
  int moving_average_batch = 16;
  float moving_average_constant = 0.1F;
  /// Rescales the channels between layers, so that they fill a range that they share.
  bool equalize = true;
  /// Takes the mean error of the rounded weights out of the bias.
  bool correct_bias = true;
  /// Rounds each weight so as to make up for the errors of those before it.
  bool compensate_rounding = true;
  /// The last that matches a layer counts. One that matches none is an error.
  std::vector<LayerPrecision> layers;
  /// In decibels. The cheapest layers are raised to kInt16 or kFloat32 until every output reaches it on the samples.
  std::optional<double> min_sqnr;
  /// For the signatures of graphs other than the first, by key. A graph that gets no samples stays in float.
  std::map<std::string, SampleSource> signature_samples;
  /// Is told of each step as it goes on; `total` is 0 where it is not known.
  std::function<void(std::string_view step, std::int64_t done, std::int64_t total)> progress;
  /// Each pair gets one scale, as do those that the names or the samples show.
  std::vector<StatePair> state;
  /// Only the types that this runtime has are chosen; the names are those of `hone quantize --target`.
  std::string target = "litert";
};

/// Turns a float model into a quantised one, with ranges measured on `samples`. Call optimize() first.
/// With no samples and no `type`, only the weights shrink; a language model then calibrates on its own text.
HONE_API Compiled quantize(const Model& model, const SampleSource& samples, const QuantizeOptions& options = {});

}  // namespace hone
