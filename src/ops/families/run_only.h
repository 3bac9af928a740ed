// Operators that exist only while a model runs. Each stands for a pattern of nodes, and no file can name one.
#pragma once

#include <vector>

#include "ops/layout/view.h"
#include "ops/schema/operator.h"

namespace hone {

/// Along lines of `width` floats: (x - mean) / sqrt(variance + epsilon) * scales + shifts.
struct LayerNorm {
  int width;
  /// Otherwise the mean counts as 0, which makes it an RMS norm.
  bool centres;
  float epsilon;
  std::vector<float> scales;
  std::vector<float> shifts;
};

/// For each head: softmax((query * key' * scale + mask) * beta) * value, on floats. The matrices lie in inputs 0 to 3,
/// of which the mask may be missing, and in the output.
struct Attention {
  int queries = 0;
  int keys = 0;
  int depth = 0;
  int value_depth = 0;
  float scale = 1;
  float beta = 1;
  Matrices query;
  Matrices key;
  Matrices value;
  Matrices mask;
  /// Whether a mask that is not 0 takes the place of the score.
  bool selects = false;
  /// Whether a softmax that gives NaN, as that of a wholly masked row does, counts as zeros.
  bool zeroes_nans = false;
  /// Its rows are dense.
  Matrices result;
};

/// Nodes with no inputs or outputs yet. They hold their argument as an annotation; a View is of input 0.
Node fused_node(LayerNorm norm);
Node fused_node(Attention attention);
Node fused_node(View view);

/// Null for any other node.
const Operator* fused_operator(const Node& node);

}  // namespace hone
