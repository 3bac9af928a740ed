// What fold_scale and fold_shift share: a float layer, followed by arithmetic with one constant for each channel.
#pragma once

#include <optional>
#include <vector>

#include "passes/rewriter.h"
#include "passes/scope.h"

namespace hone {

struct LayerTail {
  /// A convolution or fully connected layer with constant weights and no activation, which only `node` reads.
  NodeView layer;
  NodeView node;
  bool constant_is_first;
  /// For each output channel.
  std::vector<float> constant;

  static std::optional<LayerTail> match(const Rewriter& rewriter, const NodeView& node, const Scope& scope);

  /// Has the layer compute layer * factors + offsets in the place of `node`; an empty list is left out. Declines if a
  /// value would not be finite, or if a copy of shared weights would make the file larger against the scope.
  bool fold(Rewriter& rewriter, const std::vector<float>& factors, const std::vector<float>& offsets,
            const Scope& scope) const;
};

}  // namespace hone
