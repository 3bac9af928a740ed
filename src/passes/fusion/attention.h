#pragma once

#include <optional>
#include <vector>

#include "graph/topology.h"
#include "ops/layout/view.h"

namespace hone {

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
  /// If this is not 0, the mask is of BOOL, and this takes the place of each score whose mask is `fills_where`.
  float filler = 0;
  bool fills_where = false;
  /// Whether a softmax that gives NaN, as that of a wholly masked row does, counts as zeros.
  bool zeroes_nans = false;
  /// Its rows are dense.
  Matrices result;
  std::vector<TensorId> inputs;
};

/// The nodes at which the attention around a SOFTMAX may end, as far as the wiring tells.
std::vector<NodeId> attention_ends(const NodeView& softmax, const Uses& uses);

/// The attention that ends at one of those, if there is one at the present shapes. `seen` gets the nodes between its
/// inputs and its output.
std::optional<Attention> find_attention(const NodeView& softmax, NodeId last, const Uses& uses,
                                        std::vector<NodeId>& seen);

}  // namespace hone
