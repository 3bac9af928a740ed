// What makes a graph a language model: token ids in, logits out, and a cache that is fed back.
#pragma once

#include <optional>
#include <vector>

#include "graph/module.h"
#include "ops/schema/shape_rule.h"

namespace hone {

/// The names in graphs that Hone builds.
inline constexpr std::string_view kTokensInput = "input_ids";
inline constexpr std::string_view kPositionInput = "position";
inline constexpr std::string_view kLogitRowsInput = "logit_rows";
inline constexpr std::string_view kLogitsOutput = "logits";

/// One run: some tokens after those in the cache.
struct DecoderStep {
  std::span<const std::int32_t> tokens;
  std::int32_t position = 0;
  /// How many of the last tokens need logits. A graph may give more.
  std::int32_t logit_rows = 1;
  /// Of the cache inputs, along their axis of positions.
  std::int32_t cache_length = 0;
};

struct DecoderPorts {
  enum class Role { kTokens, kPosition, kLogitRows, kLogitCount, kMask, kPositionIds, kHasPast, kCache };
  static constexpr int kCacheAxis = 2;

  /// Fails, and says why, unless the graph is a decoder.
  explicit DecoderPorts(const Graph& graph);

  Shapes input_shapes(const Graph& graph, const DecoderStep& step) const;
  /// Writes an input that is no cache.
  void fill(std::size_t input, DataType type, const DecoderStep& step, std::span<std::byte> target) const;

  /// For each input.
  std::vector<Role> roles;
  /// The positions of an output and of its input.
  std::vector<std::pair<int, int>> caches;
  int logits = 0;
  std::int32_t vocabulary_size = 0;
  /// Whether the caches have room to spare and are written into; otherwise each run makes them longer.
  bool has_capacity = false;
};

bool is_decoder(const Module& module);

/// How many tokens the model was made for; nothing if it does not say.
std::optional<std::int32_t> context_length_of(const Module& module);
void set_context_length(Module& module, std::int32_t length);

/// The same model, for a caller that sizes its caches as DecoderPorts says. Nodes and tensors keep their numbers.
Module ready_to_decode(Module module);

}  // namespace hone
