// The compiler's steps. Each gives a new model, with the names and order of inputs and outputs unchanged.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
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

/// How a tensor's range follows from the smallest and the largest value that it has in each sample.
enum class RangeMethod {
  kMinMax,      ///< The extremes of those.
  kPercentile,  ///< `min_percentile` of the smallest, and `max_percentile` of the largest.
};

struct QuantizeOptions {
  /// kInt8, to TFLite's specification, or kUInt8, which needs Granularity::kLayer.
  DataType type = DataType::kInt8;
  Granularity granularity = Granularity::kChannel;
  RangeMethod ranges = RangeMethod::kMinMax;
  float min_percentile = 1;
  float max_percentile = 99;
  /// What the model's float inputs and outputs become: kFloat32, kInt8 or kUInt8. Unless set, `type`.
  std::optional<DataType> input_type;
  std::optional<DataType> output_type;
  /// For calibration; 0 means one for each core. The result does not depend on it.
  int threads = 1;
};

/// Fills the buffer of each of the model's inputs, in their declared order and with their own types, with the sample
/// of the given number. Returns false if there is no such sample. Numbers count up from 0.
using SampleSource = std::function<bool(std::int64_t number, std::span<const std::span<std::byte>> inputs)>;

/// Turns a float model into an 8-bit one, with ranges measured on `samples`. Call optimize() first.
HONE_API Compiled quantize(const Model& model, const SampleSource& samples, const QuantizeOptions& options = {});

}  // namespace hone
