// Operators that exist only in memory. No file can name one.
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

/// Nodes with no inputs or outputs yet. They hold their argument as an annotation; a View is of input 0.
Node fused_node(LayerNorm norm);
Node fused_node(View view);

/// A copy of its input, in which the runtime can show one node's shape rule a value of the run.
Node read_back_node();

/// Writes input 2 after input 0 along an axis, which gives the shape in input 1. Input 0 and the output are one buffer,
/// laid out for the output's shape: that has room to spare along the axis, so that appending seldom moves anything.
Node append_node(int axis);

/// A node of an operator that is in no family, and lives as long as the program.
Node declared_by(const Operator& declared);

/// Null for any other node.
const Operator* run_only_operator(const Node& node);

}  // namespace hone
