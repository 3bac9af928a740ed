// Float weights for the product of ../ukernels/paired_kernels.h.
//
// Each channel, and then each place in the window, is divided by the mean size of its weights. The pixels are
// multiplied by the second, so an input counts by what it adds to the outputs, whatever its unit.
#pragma once

#include <optional>

#include "backends/cpu/layers/layer.h"
#include "backends/cpu/packing/float_matrix.h"

namespace hone::cpu {

class PairedWeights {
 public:
  /// A range of the window, with all of its panels one after another.
  struct Block {
    Interval depth;
    int third;
    std::size_t start;  ///< In floats.

    std::ptrdiff_t rows() const { return kPairedHeadRows + std::ptrdiff_t{3} * third; }
  };

  /// Any number of vectors from this on is a sum of narrow and wide panels.
  static constexpr int kLeastVectors = 6;

  /// The node's input 1 has a row for each channel. Null if the weights are not all finite; if they are all whole, so
  /// that a plain sum is exact; or if a channel has so many zeros that few lines could be balanced.
  static const PairedWeights* of(const NodeView& node, const Toolkit& toolkit);

  int least_large() const { return static_cast<int>(*sizes_); }
  const float* factors(const Block& block) const { return sizes_ + kPlaces + block.depth.begin; }
  std::span<const float> panel(const Block& block, Interval channels) const {
    return {packed_ + block.start + block.rows() * channels.begin,
            static_cast<std::size_t>(block.rows() * round_up(channels.size(), lanes_))};
  }

  std::vector<Block> blocks;
  /// The channels of each.
  std::vector<Interval> panels;
  std::vector<float> bias;

 private:
  /// The sizes are least_large() or 0 if the weights do not suit, one for each place in the window, and one for each
  /// channel.
  static constexpr int kPlaces = 1;

  PairedWeights(const NodeView& node, const float* sizes, int lanes);
  void pack(const FloatMatrix& weights, float* packed, const KernelTable& kernels) const;

  int lanes_;
  int depth_;
  const float* sizes_;
  const float* packed_ = nullptr;
  std::size_t floats_ = 0;
};

}  // namespace hone::cpu
