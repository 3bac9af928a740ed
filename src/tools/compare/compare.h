// `hone compare`
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "import/import_options.h"
#include "tools/compare/comparison.h"
#include "tools/data/open_data.h"
#include "tools/report/histogram.h"

namespace hone::tools {

struct CompareRequest {
  std::filesystem::path a;
  std::filesystem::path b;
  /// For `a`. If there is none, inputs are drawn.
  DataRequest data;
  bool layers = false;
  /// Where to write the HTML page, if anywhere. It implies `layers`.
  std::filesystem::path page;
  /// For every tensor, in place of tolerances().
  std::optional<double> tolerance;
  ImportOptions import;
  EngineOptions engine;
};

/// What a tensor is held to.
struct Criterion {
  enum class Kind {
    /// At most this error, relative to the largest value.
    kError,
    /// At least so many decibels.
    kSqnr,
    /// At least this fraction of equal values.
    kEqualShare,
    kNone,
  };

  Kind kind = Kind::kError;
  double limit = 0;
};

struct JudgedTensor {
  std::string name_a;
  std::string name_b;
  Difference difference;
  Criterion criterion;

  bool agrees() const;
};

struct CompareReport {
  Module a;
  Module b;
  std::int64_t samples = 0;
  bool is_drawn = true;
  std::vector<JudgedTensor> outputs;
  /// Present if they were asked for.
  std::optional<std::vector<JudgedTensor>> layers;
  /// For the page: the values of the layers in `a`, with their channels scaled as in `b`.
  std::map<TensorId, Histogram> histograms;
};

/// The first that does not agree, or null.
const JudgedTensor* first_departure(std::span<const JudgedTensor> tensors);

/// Also writes the page, if there is to be one.
CompareReport compare_models(const CompareRequest& request, const Host& host);

/// "3 drawn inputs"
std::string describe_samples(const CompareReport& report);

/// A sentence on the layers whose channels were rescaled; empty if none were.
std::string describe_fit(std::span<const JudgedTensor> layers);

std::string format_comparison(const CompareReport& report);

/// Fails, and says which, if an output fails its criterion.
void require_agreement(const CompareRequest& request, const CompareReport& report);

}  // namespace hone::tools
