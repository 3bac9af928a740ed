// `hone compare`
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "import/import_options.h"
#include "tools/compare/comparison.h"

namespace hone::tools {

struct CompareRequest {
  std::filesystem::path a;
  std::filesystem::path b;
  /// For `a`, as match_input_files() takes them. If there are none, inputs are drawn.
  std::vector<std::string> data;
  bool layers = false;
  /// For every tensor, in place of tolerances().
  std::optional<double> tolerance;
  ImportOptions import;
  EngineOptions engine;
};

struct JudgedTensor {
  std::string name_a;
  std::string name_b;
  Difference difference;
  double tolerance = 0;

  bool agrees() const { return difference.error() <= tolerance; }
};

struct CompareReport {
  std::size_t samples = 0;
  bool is_drawn = true;
  std::vector<JudgedTensor> outputs;
  /// Present if they were asked for.
  std::optional<std::vector<JudgedTensor>> layers;
};

/// The first that does not agree, or null.
const JudgedTensor* first_departure(std::span<const JudgedTensor> tensors);

CompareReport compare_models(const CompareRequest& request);

std::string format_comparison(const CompareReport& report);

/// Fails, and says which, if an output is past its tolerance.
void require_agreement(const CompareRequest& request, const CompareReport& report);

}  // namespace hone::tools
