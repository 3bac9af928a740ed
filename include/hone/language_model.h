#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "hone/engine.h"
#include "hone/export.h"
#include "hone/model.h"

namespace hone {

/// A decoder and its key-value cache, on token ids; text.h has the rest. It serves one thread at a time, and those of
/// one model share its packed weights.
class HONE_API LanguageModel {
 public:
  /// Of the options, those that choose backends, threads, precision and the cache count.
  explicit LanguageModel(const Model& model, const EngineOptions& options = {});
  LanguageModel(LanguageModel&& other) noexcept;
  LanguageModel& operator=(LanguageModel&& other) noexcept;
  LanguageModel(const LanguageModel&) = delete;
  LanguageModel& operator=(const LanguageModel&) = delete;
  ~LanguageModel();

  /// The logits of one position.
  std::size_t vocabulary_size() const;
  /// The most tokens that the cache takes.
  std::size_t context_length() const;
  /// Those in the cache.
  std::span<const std::int32_t> tokens() const;

  /// Appends to the cache, and gives the last position's logits, or those of each of `tokens` in turn. They hold until
  /// the next call. If it fails, the cache stays as it was.
  std::span<const float> feed(std::span<const std::int32_t> tokens, bool all_logits = false);
  /// Forgets all but the first `count` tokens.
  void truncate(std::size_t count);
  void reset();
  /// Ends the feed() that is under way, if there is one. Any thread, or a signal's handler, may call it.
  void cancel() noexcept;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hone
