// A language model on token ids: one program whose caches are its state.
#pragma once

#include <span>
#include <vector>

#include "passes/language/decoder.h"
#include "runtime/program.h"

namespace hone {

class DecoderRun {
 public:
  /// Of a model that does not state one.
  static constexpr std::int32_t kUnstatedContext = 1 << 20;

  /// The session's module is ready_to_decode().
  explicit DecoderRun(const Session& session);

  std::int32_t vocabulary_size() const { return ports_.vocabulary_size; }
  std::int32_t context_length() const { return context_length_; }
  /// Those in the cache.
  const std::vector<std::int32_t>& tokens() const { return tokens_; }

  /// The logits of so many of the last tokens, until the next call. After a failure the cache is as it was.
  std::span<const float> feed(std::span<const std::int32_t> tokens, std::size_t logit_rows);
  void truncate(std::size_t count);

 private:
  const Graph& graph() const { return module_->main(); }
  void resize_caches(std::int32_t length);
  void run(DecoderStep step);

  std::shared_ptr<const Module> module_;
  DecoderPorts ports_;
  std::int32_t context_length_;
  /// Along the caches' axis.
  std::int32_t cache_length_;
  /// Those of the last reshape.
  DecoderStep shaped_;
  Program program_;
  std::vector<std::int32_t> tokens_;
  std::vector<float> logits_;
};

}  // namespace hone
