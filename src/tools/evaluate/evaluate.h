// `hone evaluate`
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "hone/engine.h"
#include "import/import_options.h"
#include "tools/data/open_data.h"

namespace hone::tools {

struct EvaluateRequest {
  std::vector<std::string> models;
  DataRequest data;
  /// If it is empty, the data's subfolders are the classes.
  std::filesystem::path truth;
  /// May be empty.
  std::filesystem::path labels;
  ImportOptions import;
  EngineOptions engine;
  /// For language models: the most windows of the text, and the tokens of each.
  std::optional<std::size_t> windows;
  std::optional<std::size_t> window_tokens;
};

/// A fraction of the samples.
struct Rate {
  double value = 0;
  /// The sampling error: how far the 95% confidence interval reaches on its wider side.
  double margin = 0;
};

struct ModelAccuracy {
  std::string model;
  std::string output;
  Rate top1;
  Rate top5;
  /// How often its first choice is that of the first model, which itself has none.
  std::optional<Rate> agreement;
};

struct Evaluation {
  std::int64_t samples = 0;
  std::vector<ModelAccuracy> models;
};

Evaluation evaluate_models(const EvaluateRequest& request, const Host& host);

std::string format_evaluation(const Evaluation& evaluation);

}  // namespace hone::tools
