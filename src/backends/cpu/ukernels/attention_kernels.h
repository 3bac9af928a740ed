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

/// In steps: the length of a query or a key, that of a value, and the sum of a block's weights. Two operands of a
/// product add up to an int16.
inline constexpr float kStepsOfKey = 16000;
inline constexpr float kStepsOfValue = 8000;
inline constexpr float kStepsOfWeights = 24000;

/// Rounds two lines of floats into one of words, in whole vectors. Each line has its step.
struct PairLinesCall {
  Source low;
  /// With the same stride. It counts as 0 from `high_width` on.
  const std::byte* high;
  Extent extent;
  int high_width;
  const float* low_steps;
  const float* high_steps;
  int step_stride;
  Target words;
};

/// What a QueryPanelCall needs besides, where its products are of int16.
struct Int16Block {
  /// A list, and two with one for each position.
  const float* query_steps;
  const float* key_steps;
  const float* value_steps;
  /// Whether the first position is the high half of its word.
  bool starts_in_word;
  /// Lists that `weigh` leaves for `add_block`.
  float* fades;
  float* weight_steps;
};

/// Null unless gemm_int16 is the faster product, and takes single groups.
struct Int16AttentionKernels {
  /// The step in which each row has that length. False if any is huge or not finite, or all are tiny.
  bool (*find_steps)(Source rows, Extent, float length, float* steps);
  void (*pair_lines)(const PairLinesCall&);
  /// Turns 32-bit scores into words of two weights, which start one list earlier. It needs a list more after them too.
  void (*weigh)(const QueryPanelCall&, const Int16Block&);
  /// Adds the weighted values to the call's sums.
  void (*add_block)(const QueryPanelCall&, const Int16Block&, const std::int32_t* products);
};

struct AttentionKernels {
  void (*rotate)(const RotateCall&);
  void (*narrow_to_float16)(const float* from, std::byte* to, std::ptrdiff_t count);
  void (*widen_float16)(const std::byte* from, float* to, std::ptrdiff_t count);
  /// For a cache of FLOAT32, and of FLOAT16.
  void (*attend_few[2])(const FewQueriesCall&);
  void (*attend_panel)(const QueryPanelCall&);
  Int16AttentionKernels int16;
};

}  // namespace hone::cpu
