// Attention on a cache whose rows are positions: a part of the KernelTable. A head's depth is whole vectors.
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

/// One step of an online softmax, for a panel with a query in each lane. Lists have one value for each lane, and
/// matrices one such list for each channel of a head.
struct QueryPanelCall {
  const float* queries;
  int depth;
  /// An even number of rows can be read.
  const float* keys;
  const float* values;
  int positions;
  /// The first and last of those rows that each query sees; null if all see all.
  const std::int32_t* firsts;
  const std::int32_t* lasts;
  int first_position;
  /// Room for a list for each row.
  float* scores;
  /// What earlier steps have left: the largest scores, and below those the sums of weights and of weighted values.
  float* peaks;
  float* totals;
  float* sums;
};

struct AttentionKernels {
  void (*rotate)(const RotateCall&);
  void (*narrow_to_float16)(const float* from, std::byte* to, std::ptrdiff_t count);
  void (*widen_float16)(const std::byte* from, float* to, std::ptrdiff_t count);
  /// For a cache of FLOAT32, and of FLOAT16.
  void (*attend_few[2])(const FewQueriesCall&);
  /// A panel has `panel_vectors` vectors.
  void (*attend_panel)(const QueryPanelCall&);
};

}  // namespace hone::cpu
