#include <algorithm>
#include <random>

#include "base/check.h"
#include "base/platform/stopwatch.h"
#include "base/sampler.h"
#include "text/tokenizer_state.h"
#include "text/unicode.h"

namespace hone {

struct Generation::State {
  /// Feeds what the cache lacks of the sequence, and at least its last token, since the logits of that are needed.
  std::span<const float> catch_up() {
    const std::span<const std::int32_t> cached = model.tokens();
    const std::size_t kept =
        std::ranges::mismatch(cached, std::span(sequence).first(sequence.size() - 1)).in1 - cached.begin();
    if (answer_size() == 0) stats.cached_tokens = kept;
    model.truncate(kept);
    return model.feed(std::span(sequence).subspan(kept));
  }

  std::size_t answer_size() const { return sequence.size() - stats.prompt_tokens; }

  StopReason add_token() {
    if (options.max_tokens && answer_size() >= *options.max_tokens) return StopReason::kMaxTokens;
    if (sequence.size() > model.context_length()) return StopReason::kContextFull;
    const Stopwatch watch;
    const std::int32_t token = sampler.draw(catch_up());
    (answer_size() == 0 ? stats.prefill_seconds : stats.decode_seconds) += watch.elapsed() / 1000;
    stats.decode_steps = answer_size();
    const Vocabulary& vocabulary = tokenizer->vocabulary;
    if (std::ranges::count(vocabulary.stop_tokens, token) > 0) return StopReason::kEndToken;
    sequence.push_back(token);
    const bool is_control = token < std::ssize(vocabulary.traits) && (vocabulary.traits[token] & kControl) != 0;
    if (!is_control) bytes += tokenizer->bpe.bytes_of(token);
    return StopReason::kNone;
  }

  /// Takes off the front of `text` what no stop text can start in.
  std::string take_safe_text() {
    std::size_t stop = std::string::npos;
    for (const std::string& wanted : options.stop) stop = std::min(stop, text.find(wanted));
    if (stop != std::string::npos) stats.stop_reason = StopReason::kStopText;
    if (stats.stop_reason != StopReason::kNone) return std::exchange(text, {}).substr(0, stop);
    std::size_t safe = 0;
    const auto may_start = [&](const std::string& wanted) {
      return wanted.starts_with(std::string_view(text).substr(safe));
    };
    while (safe < text.size() && std::ranges::none_of(options.stop, may_start)) ++safe;
    return std::exchange(text, text.substr(safe)).substr(0, safe);
  }

  LanguageModel& model;
  std::shared_ptr<const Tokenizer::State> tokenizer;
  GenerateOptions options;
  Sampler sampler;
  /// The prompt, and the answer so far.
  std::vector<std::int32_t> sequence;
  GenerationStats stats;
  /// What has not been given out: bytes that are no character yet, and characters that may start a stop text.
  std::string bytes;
  std::string text;
};

Generation::Generation(LanguageModel& model, const Tokenizer& tokenizer, std::vector<std::int32_t> prompt,
                       const GenerateOptions& options) {
  require(!prompt.empty(), "the prompt is empty");
  require(prompt.size() <= model.context_length(), "the prompt has {} tokens, and the model's context is {}",
          prompt.size(), model.context_length());
  for (const std::string& stop : options.stop) {
    require(!stop.empty(), "a stop text is empty");
    text::check_utf8(stop);
  }
  const Sampler sampler(options.temperature.value_or(options.top_k > 0 || options.top_p < 1 ? 1 : 0), options.top_k,
                        options.top_p, options.seed ? *options.seed : std::random_device()());
  const GenerationStats stats{.prompt_tokens = prompt.size()};
  state_ = std::make_unique<State>(State{model, tokenizer.state_, options, sampler, std::move(prompt), stats});
}

Generation::Generation(Generation&& other) noexcept = default;
Generation& Generation::operator=(Generation&& other) noexcept = default;
Generation::~Generation() = default;

std::optional<std::string> Generation::next() {
  State& state = *state_;
  while (state.stats.stop_reason == StopReason::kNone) {
    state.stats.stop_reason = state.add_token();
    state.text += text::take_characters(state.bytes, state.stats.stop_reason != StopReason::kNone);
    if (std::string piece = state.take_safe_text(); !piece.empty()) return piece;
  }
  return std::nullopt;
}

std::span<const std::int32_t> Generation::tokens() const {
  return std::span(state_->sequence).last(state_->answer_size());
}
const GenerationStats& Generation::stats() const { return state_->stats; }

}  // namespace hone
