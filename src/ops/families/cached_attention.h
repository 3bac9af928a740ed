// A decoder's attention as one node: it rotates the new queries and keys, writes the keys and values into a cache of
// fixed capacity, and lets each query see the positions up to its own. Files hold it as a STABLEHLO_COMPOSITE.
#pragma once

#include "ops/schema/operator.h"

namespace hone {

inline constexpr std::string_view kCachedAttention = "hone.cached_attention";

namespace opt {
/// Of the scores.
inline constexpr OptionKey<float> scale{"scale", 1};
/// How many positions a query sees, with its own; 0 for all.
inline constexpr OptionKey<std::int32_t> window{"window"};
/// Whether RoPE turns neighbouring channels, and not each with its partner in the other half.
inline constexpr OptionKey<bool> interleaved{"interleaved"};
}  // namespace opt

namespace attention {

/// The caches are [batch, key head, capacity, depth], of FLOAT32 or FLOAT16. Queries, keys and values are [batch,
/// token, head * depth]. The position of the first token is [batch]. The tables of RoPE, which may be left out, are
/// [batch or 1, token, pairs]: they turn the first 2 * pairs channels of a head.
enum Input : int { kKeyCache, kValueCache, kQueries, kKeys, kValues, kPosition, kCosines, kSines };
/// The two caches come first.
inline constexpr int kResult = 2;

/// Of a node whose shapes have been inferred.
struct Sizes {
  explicit Sizes(const NodeView& node);

  /// The first token's position in one batch entry. Fails unless the tokens fit the cache from there.
  int checked_position(const std::int32_t* positions, int entry) const;
  /// The first position that a query sees.
  int first_seen(int position) const { return window > 0 && position >= window ? position - window + 1 : 0; }
  /// In elements, of a token's row of a table and of a head's part of a cache.
  std::int64_t table_at(int entry, int token) const { return (std::int64_t{table_stride} * entry + token) * pairs; }
  std::int64_t cache_at(int entry, int key_head) const {
    return (std::int64_t{entry} * key_heads + key_head) * capacity * depth;
  }

  int batch;
  int key_heads;
  int capacity;
  int depth;
  int tokens;
  int heads;
  int pairs;
  int table_stride;
  int window;
  bool is_interleaved;
  bool has_halves;
  float scale;
};

}  // namespace attention

/// With no inputs or outputs yet.
Node cached_attention_node(float scale, int window, bool is_interleaved);

bool is_cached_attention(const Node& node);

}  // namespace hone
