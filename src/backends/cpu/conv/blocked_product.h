// The float product of a deep window, a block of the depth at a time, so that the pixels' part stays in the second
// cache while all panels pass. The sums wait in the output, which changes none of their bits.
#pragma once

#include <span>
#include <vector>

#include "backends/cpu/conv/linear_layer.h"

namespace hone::cpu {

class BlockedProduct {
 public:
  /// Without `run_offsets`, each run has a list of pixels
  /// to itself, and the lists follow one another.
  BlockedProduct(const PackedPanels& packed, std::span<const std::ptrdiff_t> run_offsets, FloatClamp clamp);

  /// Whether the layer has floats, in one group of channels that fill whole vectors.
  static bool suits(const LinearLayer& linear, const Panels& panels);
  /// Whether the window takes more than one block.
  static bool is_deep(const Panels& panels);

  /// `output` is at the first of the panels.
  void multiply(std::span<const Panel> panels, const std::byte* const* pixels, int count, Target output) const;

 private:
  /// Some whole runs, or a part of one.
  struct Block {
    Interval runs;
    Interval floats;
  };

  std::span<const std::byte> weights_of(const Panel& panel, const Block& block) const;

  const PackedPanels& packed_;
  FloatClamp clamp_;
  bool has_list_for_each_run_;
  std::vector<Block> blocks_;
  /// For each block in turn, those of its runs.
  std::vector<std::ptrdiff_t> offsets_;
};

}  // namespace hone::cpu
