// The float product for cores that add beside their multipliers: a part of the KernelTable.
//
// By Winograd's identity, a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1. The last two terms belong to a pixel and
// to a channel alone, so a pair costs one multiply-add and two additions. With a third, plain product beside each pair,
// both kinds of unit are busy. The sums lose nothing only if pixels and weights are of one size, so both are balanced.
#pragma once

#include "backends/cpu/ukernels/kernel_types.h"

namespace hone::cpu {

/// The most floats of a pixel in one product. They are three thirds: the first two pair up, and the last is plain.
inline constexpr int kMostPairedDepth = 768;
/// The vectors in a panel.
inline constexpr int kNarrowPairedPanel = 3;
inline constexpr int kWidePairedPanel = 4;

/// Its size is an odd number of cache lines, which spreads a tile's lines over the cache's sets.
struct alignas(64) BalancedLine {
  float values[kMostPairedDepth];
  /// What the values are to be multiplied by, and the sum of their pairs' products.
  float scale;
  float pairs;
  /// Otherwise it is zero, not finite, or has a few values that would drown the others, and is multiplied plainly.
  bool is_balanced;
};

/// Consecutive floats of a window.
struct LinePiece {
  std::ptrdiff_t offset;  ///< In bytes from the pixel.
  int floats;
};

/// Joins the pieces of each pixel, times the factors, and brings the line to the size of the weights.
struct BalanceCall {
  const std::byte* const* pixels;
  int pixel_count;
  const LinePiece* pieces;
  int piece_count;
  const float* factors;
  /// The rest of the last third is filled with zeros.
  int third;
  /// A line with fewer large values is not balanced: some channel's weights might be zero for most of them.
  int least_large;
  BalancedLine* lines;
};

struct PairedCall {
  const BalancedLine* lines;
  int line_count;
  int third;
  /// Rows of whole vectors: each channel's scale, less the sum of its pairs' products, and then the weights,
  /// a row of each third in turn.
  const float* panel;
  int channels;
  /// May be the output.
  Source addend;
  Target output;
  FloatClamp clamp;
  const std::byte* upcoming;
  std::size_t upcoming_bytes;
};
inline constexpr int kPairedHeadRows = 2;

/// Null where additions take the multipliers' turns.
struct PairedKernels {
  void (*balance)(const BalanceCall&);
  void (*multiply)(const PairedCall&);
};

}  // namespace hone::cpu
