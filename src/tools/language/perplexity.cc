#include "tools/language/perplexity.h"

#include <algorithm>
#include <cmath>

#include "api/model_access.h"
#include "base/text.h"
#include "quantize/language/quantize_decoder.h"
#include "tools/package/package.h"

namespace hone::tools {
namespace {

/// Positions whose logits are held at once.
constexpr std::size_t kScoredAtOnce = 128;

struct Distribution {
  explicit Distribution(std::span<const float> row) : logits(row), best(std::ranges::max_element(row) - row.begin()) {
    double total = 0;
    for (const float logit : logits) total += std::exp(logit - logits[best]);
    log_total = logits[best] + std::log(total);
  }

  double divergence_to(const Distribution& other) const {
    double sum = 0;
    for (std::size_t token = 0; token < logits.size(); ++token)
      sum += std::exp(logits[token] - static_cast<float>(log_total)) * (logits[token] - other.logits[token]);
    return std::max(sum - log_total + other.log_total, 0.0);
  }

  std::span<const float> logits;
  std::ptrdiff_t best;
  double log_total;
};

struct Sums {
  double surprise = 0;
  double agreements = 0;
  double divergence = 0;
};

/// `tokens` has one more than is fed.
void add_scores(std::span<LanguageModel> models, std::span<const std::int32_t> tokens, std::span<Sums> sums) {
  const std::size_t width = models[0].vocabulary_size();
  std::vector<Distribution> first;
  for (std::size_t index = 0; index < models.size(); ++index) {
    const std::span<const float> logits = models[index].feed(tokens.first(tokens.size() - 1), true);
    for (std::size_t row = 0; row + 1 < tokens.size(); ++row) {
      require(std::cmp_less(tokens[row + 1], width), "token {} is out of range: the model has {}", tokens[row + 1],
              width);
      const Distribution own(logits.subspan(row * width, width));
      sums[index].surprise += own.log_total - own.logits[tokens[row + 1]];
      if (index == 0) first.push_back(own);
      if (index == 0) continue;
      sums[index].agreements += own.best == first[row].best ? 1 : 0;
      sums[index].divergence += first[row].divergence_to(own);
    }
  }
}

}  // namespace

TextEvaluation score_windows(std::span<const Model> models, const language::Windows& windows,
                             const EngineOptions& engine, const Host& host) {
  std::vector<LanguageModel> running;
  TextEvaluation evaluation{.windows = windows.size()};
  for (const Model& model : models) {
    evaluation.models.push_back({ModelAccess::module(model).source});
    require(running.emplace_back(model, engine).vocabulary_size() == running[0].vocabulary_size(),
            "{}: its vocabulary is not that of {}", evaluation.models.back().model, evaluation.models[0].model);
  }
  std::vector<Sums> sums(models.size());
  for (std::size_t index = 0; index < windows.size(); ++index) {
    if (host.progress) host.progress("scoring text", static_cast<std::int64_t>(index), std::ssize(windows));
    const std::span<const std::int32_t> tokens = windows[index];
    const std::size_t context = tokens.size() / 4;
    for (LanguageModel& model : running) {
      model.reset();
      if (context > 0) model.feed(tokens.first(context));
    }
    for (std::size_t start = context; start + 1 < tokens.size(); start += kScoredAtOnce)
      add_scores(running, tokens.subspan(start, std::min(kScoredAtOnce + 1, tokens.size() - start)), sums);
    evaluation.tokens += tokens.size() - 1 - context;
  }
  const auto count = static_cast<double>(evaluation.tokens);
  for (std::size_t index = 0; index < models.size(); ++index) {
    TextScore& score = evaluation.models[index];
    score.perplexity = std::exp(sums[index].surprise / count);
    if (index > 0)
      std::tie(score.agreement, score.divergence) =
          std::pair(sums[index].agreements / count, sums[index].divergence / count);
  }
  return evaluation;
}

std::optional<TextEvaluation> evaluate_on_text(const EvaluateRequest& request, const Host& host) {
  // A classifier has classes, in a file or as subfolders, and so is not opened twice.
  std::error_code ignored;
  if (!request.truth.empty() || request.data.arguments.size() != 1 ||
      std::filesystem::is_directory(request.data.arguments[0], ignored))
    return std::nullopt;
  std::vector<Model> models;
  std::size_t size = request.window_tokens.value_or(language::kWindowTokens);
  for (const std::string& path : request.models) {
    Imported imported = open_path(path, request.import);
    if (models.empty() && !is_decoder(imported.module)) return std::nullopt;
    for (const std::string& warning : imported.warnings) host.warn(warning);
    const std::optional<std::int32_t> context =
        in_module(imported.module, [&] { return context_length_of(imported.module); });
    if (context && !request.window_tokens) size = std::min<std::size_t>(size, *context);
    models.push_back(ModelAccess::wrap(std::move(imported.module)));
  }
  const Tokenizer tokenizer = in_context([&] { return request.models[0]; }, [&] { return Tokenizer(models[0]); });
  language::Windows windows = read_windows(request.data.arguments[0], tokenizer, size);
  windows.resize(std::min(windows.size(), request.windows.value_or(windows.size())));
  return score_windows(models, windows, request.engine, host);
}

std::string format_evaluation(const TextEvaluation& evaluation) {
  std::size_t width = std::string_view("model").size();
  for (const TextScore& score : evaluation.models) width = std::max(width, printable(score.model).size());
  std::string text = fmt::format("{} scored, in {}\n{:{}}  perplexity{}\n", count_of(evaluation.tokens, "token"),
                                 count_of(evaluation.windows, "window"), "model", width,
                                 evaluation.models.size() > 1 ? "  agreement  divergence" : "");
  for (const TextScore& score : evaluation.models) {
    text += fmt::format("{:{}}  {:10.3f}", printable(score.model), width, score.perplexity);
    text += score.agreement && score.divergence
                ? fmt::format("  {:8.1f}%  {:10.4f}\n", 100 * *score.agreement, *score.divergence)
                : "\n";
  }
  return text;
}

}  // namespace hone::tools
