// One head of an attention with both products in int16, which are twice as fast as those of floats. Its rounding is
// 50 dB or more below the result, where that of a layer in 8 bits is about 40.
//
// Each query, key and value is rounded in steps of its own length, so no sum overflows, and no token is coarser for the
// size of another. A value's step goes into its weights, which are rounded in steps of their sum over a block of keys.
#pragma once

#include "backends/cpu/layers/layer.h"
#include "passes/fusion/attention.h"

namespace hone::cpu {

/// By gemm_small_int16, whose conditions must hold, and gemm_int16 for the pixels that it leaves.
void multiply_small_int16(GemmCall call, const KernelTable& kernels);

class Int16Head {
 public:
  /// Whether the model rounds to 8 bits anyway, and the tokens are enough to pay for rounding them.
  static bool suits(const Attention& layer, const Toolkit& toolkit);

  Int16Head(const Attention& layer, const KernelTable& kernels, ScratchLayout& scratch);

  /// How many of the keys that a panel sees go into one call.
  static int block_keys(int visible);

  /// These take rows of neighbouring floats, and return false for what only floats can hold.
  bool take_keys(HeadRows keys, HeadRows values, std::byte* scratch) const;
  bool take_queries(HeadRows queries, int count, std::byte* scratch) const;

  /// In place of `attend_panel`, for the keys from `first` on.
  void attend(QueryPanelCall call, int first, std::byte* scratch) const;

 private:
  bool round_rows(HeadRows rows, int count, float* steps, Target words) const;
  void multiply(Source rows, int count, int words, const std::byte* panel, int lanes, std::byte* sums,
                std::byte* scratch) const;

  const KernelTable& kernels_;
  int keys_;
  int depth_;
  int value_depth_;
  /// Of a rounded query or key, and of one channel of all values.
  std::ptrdiff_t row_bytes_;
  std::ptrdiff_t channel_bytes_;

  std::size_t keys_at_;
  std::size_t values_at_;
  /// Those of the keys, and then those of the values.
  std::size_t steps_at_;
  std::size_t queries_at_;
  /// A list of the queries' steps, and two of an Int16Block.
  std::size_t lists_at_;
  std::size_t pointers_at_;
  /// The scores, and before those any words on their way to be transposed.
  std::size_t work_at_;
};

}  // namespace hone::cpu
