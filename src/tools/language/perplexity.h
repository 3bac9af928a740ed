// How well language models predict a text: `hone evaluate`, and the quantiser's check.
#pragma once

#include <optional>

#include "tools/evaluate/evaluate.h"
#include "tools/language/text_windows.h"

namespace hone::tools {

struct TextScore {
  std::string model;
  double perplexity = 0;
  /// Against the first model, which itself has neither: how often their likeliest tokens are the same, and the mean
  /// Kullback-Leibler divergence in nats.
  std::optional<double> agreement;
  std::optional<double> divergence;
};

struct TextEvaluation {
  std::size_t windows = 0;
  /// Those that were scored.
  std::size_t tokens = 0;
  std::vector<TextScore> models;
};

/// Each window starts with an empty cache, and its first quarter is only context.
TextEvaluation score_windows(std::span<const Model> models, const language::Windows& windows,
                             const EngineOptions& engine, const Host& host);

/// Nothing unless the first model is a language model.
std::optional<TextEvaluation> evaluate_on_text(const EvaluateRequest& request, const Host& host);

std::string format_evaluation(const TextEvaluation& evaluation);

}  // namespace hone::tools
