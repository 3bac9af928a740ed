// Text in and out of a LanguageModel. This is the library hone_text, which links beside hone or hone_runtime.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hone/export.h"
#include "hone/language_model.h"
#include "hone/model.h"

namespace hone {

struct Message {
  /// "system", "user" or "assistant".
  std::string role;
  std::string content;
};

/// It never changes, so copies are cheap and threads may share one. All text is UTF-8.
class HONE_API Tokenizer {
 public:
  /// Fails if the model has none.
  explicit Tokenizer(const Model& model);

  /// Adds no token, and takes the spelling of a control token as plain text.
  std::vector<std::int32_t> encode(std::string_view text) const;
  /// The same after the model's first token, if it wants one.
  std::vector<std::int32_t> encode_prompt(std::string_view text) const;
  /// A conversation in the model's chat format, up to where the assistant's answer starts.
  std::vector<std::int32_t> encode_chat(std::span<const Message> messages) const;
  /// Bytes that are no character become U+FFFD.
  std::string decode(std::span<const std::int32_t> tokens) const;

 private:
  friend class Generation;
  struct State;
  std::shared_ptr<const State> state_;
};

struct GenerateOptions {
  /// By default, until the model stops or its context is full.
  std::optional<std::size_t> max_tokens;
  /// 0 takes the likeliest token. That is the default, but with `top_k` or `top_p` it is 1.
  std::optional<float> temperature;
  /// Draws among so many of the likeliest; 0 for all.
  std::size_t top_k = 0;
  /// Draws among the fewest that have this much probability.
  float top_p = 1;
  /// By default, another each time.
  std::optional<std::uint64_t> seed;
  /// The answer ends before the first of these.
  std::vector<std::string> stop;
};

enum class StopReason { kNone, kEndToken, kStopText, kMaxTokens, kContextFull };

struct GenerationStats {
  std::size_t prompt_tokens = 0;
  /// Those of the prompt that were in the cache already.
  std::size_t cached_tokens = 0;
  /// Until the first token was chosen, and then until the last was.
  double prefill_seconds = 0;
  double decode_seconds = 0;
  /// How many tokens were fed in that second time.
  std::size_t decode_steps = 0;
  StopReason stop_reason = StopReason::kNone;
};

/// One answer. The model must outlive it.
class HONE_API Generation {
 public:
  /// `prompt` is the whole context; as much of the model's cache is kept as agrees with it.
  Generation(LanguageModel& model, const Tokenizer& tokenizer, std::vector<std::int32_t> prompt,
             const GenerateOptions& options = {});
  Generation(Generation&& other) noexcept;
  Generation& operator=(Generation&& other) noexcept;
  Generation(const Generation&) = delete;
  Generation& operator=(const Generation&) = delete;
  ~Generation();

  /// Some whole characters; nothing once the answer has ended.
  std::optional<std::string> next();
  /// Of the answer so far, without an end token.
  std::span<const std::int32_t> tokens() const;
  const GenerationStats& stats() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hone
