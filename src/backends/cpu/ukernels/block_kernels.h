// Products with blockwise or 16-bit weights: a part of the KernelTable.
//
// A panel has two vectors of output channels, and lies in the order of reading. For each block of 32 inputs:
// - for each group in the block: the scales, then the minimums, if a span starts there; and its steps, if they are
// nested;
// - the codes, in planes of 8, 4, 2 or 1 bits from the lowest up. A plane of b bits has b rows of two vectors. A lane
//   holds four codes of its channel, one in each byte, and the block's word w lies in row w % b from bit b * (w / b).
// A block of BFLOAT16 is 16 such rows with two values in a lane, and one of FLOAT16 is 32 rows of one value a channel.
#pragma once

#include "backends/cpu/ukernels/kernel_types.h"
#include "ops/reference/block_coding.h"

namespace hone::cpu {

inline constexpr int kBlockVectors = 2;
/// Prepared inputs lie block by block for this many rows; a last tile is filled up to an even number.
inline constexpr int kBlockTileRows = 6;

struct PanelScales {
  int groups_in_span;
  bool is_nested;
  bool has_minimums;
  bool are_float32;
};

struct PanelCursor {
  const std::byte* next;
  const std::byte* span_scales = nullptr;
  int groups_left = 0;
};

struct PrepareCall {
  const float* values;
  int blocks;
  /// BlockCoding's.
  int offset;
  /// With the distance between two blocks.
  Target target;
};

/// One row times consecutive panels.
struct BlockRowCall {
  const std::byte* inputs;
  int blocks;
  const std::byte* weights;
  int panels;
  PanelScales scales;
  float* totals;
};

/// Adds the products of tiles of rows with some expanded blocks of a panel to `totals`, which has a line for each row.
struct BlockTileCall {
  /// With the distance between two tiles.
  Source inputs;
  int rows;
  int blocks;
  const std::byte* expanded;
  bool has_minimums;
  float* totals;
  /// Memory to fetch meanwhile.
  const std::byte* upcoming;
  std::ptrdiff_t upcoming_bytes;
};

struct BlockProduct {
  int input_block_bytes;
  int expanded_block_bytes;
  void (*prepare)(const PrepareCall&);
  void (*multiply_row)(const BlockRowCall&);
  /// Unpacks blocks once, for many rows.
  void (*expand)(PanelCursor&, PanelScales, int blocks, std::byte* expanded);
  void (*multiply_tiles)(const BlockTileCall&);
};

/// clamp(totals + bias), times swish(gates + their bias), plus the addend. All but the totals may be null.
struct FinishCall {
  Extent extent;
  const float* totals;
  const float* bias;
  const float* gates;
  const float* gate_bias;
  /// In floats, between lines of totals or gates. They and the biases can be read in whole vectors.
  std::ptrdiff_t stride;
  FloatClamp clamp;
  Source addend;
  Target output;
};

/// The bits of a code, and whether a block has two groups.
struct CodeForm {
  int bits;
  bool has_halves;
};
inline constexpr CodeForm kCodeForms[] = {{2, true},  {3, true}, {4, true}, {4, false},
                                          {5, false}, {6, true}, {8, false}};
inline constexpr int kCodeFormCount = sizeof(kCodeForms) / sizeof(kCodeForms[0]);

struct BlockKernels {
  BlockProduct codes[kCodeFormCount];
  BlockProduct float16;
  BlockProduct bfloat16;
  void (*finish)(const FinishCall&);
};

}  // namespace hone::cpu
