// Attention: a part of the KernelTable. The rows of a cache are positions, and the depth of its heads is whole vectors.
#pragma once

#include "backends/cpu/ukernels/kernel_types.h"

namespace hone::cpu {

/// RoPE on consecutive heads of one token, and then a factor.
struct RotateCall {
  const float* heads;
  int count;
  int depth;
  const float* cosines;
  const float* sines;
  int pairs;
  bool is_interleaved;
  float factor;
  float* output;
};

/// Consecutive query heads of one token, which share a key head and see all of these positions.
struct FewQueriesCall {
  const float* queries;
  int heads;
  int depth;
  const std::byte* keys;
  const std::byte* values;
  int positions;
  /// Room for kMostFewQueries lines of `positions` and kScoreSlack floats.
  float* scores;
  float* output;
};
inline constexpr int kMostFewQueries = 3;
inline constexpr int kScoreSlack = 16;

/// Floats that are `row` apart from one position to the next, and `channel` within one.
struct HeadRows {
  const float* data;
  std::ptrdiff_t row;
  std::ptrdiff_t channel;
};

/// One step of an online softmax of (query * key' * scale + mask) * beta, with a query in each lane of a panel. Lists
/// have one value for each lane, and matrices one such list for each channel of a head.
struct QueryPanelCall {
  /// At most `panel_vectors`.
  int vectors;
  const float* queries;
  int depth;
  int value_depth;
  HeadRows keys;
  HeadRows values;
  int positions;
  /// Room for a list for each position.
  float* scores;
  /// What earlier steps have left: the largest scores, at first the lowest float, and below those the sums of weights
  /// and of weighted values.
  float* peaks;
  float* totals;
  float* sums;
  /// Both are positive.
  float scale = 1;
  float beta = 1;
  /// May be null. For each position a list, or with `is_mask_shared` one float.
  const float* mask = nullptr;
  bool is_mask_shared = false;
  /// Whether a mask that is not 0 takes the place of the score.
  bool mask_selects = false;
  /// In place of a mask: the first and last position that each query sees.
  const std::int32_t* firsts = nullptr;
  const std::int32_t* lasts = nullptr;
  int first_position = 0;
};

struct AttentionKernels {
  void (*rotate)(const RotateCall&);
  void (*narrow_to_float16)(const float* from, std::byte* to, std::ptrdiff_t count);
  void (*widen_float16)(const std::byte* from, float* to, std::ptrdiff_t count);
  /// For a cache of FLOAT32, and of FLOAT16.
  void (*attend_few[2])(const FewQueriesCall&);
  void (*attend_panel)(const QueryPanelCall&);
};

}  // namespace hone::cpu
