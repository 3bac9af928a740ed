// Which nodes get an integer form, and so which tensors need a range.
#pragma once

#include <string>
#include <vector>

#include "ops/operator.h"

namespace hone {

struct Selection {
  Selection(const Graph& graph, DataType type);

  /// The needed nodes, in execution order.
  std::vector<NodeId> order;
  /// By node; kFloatOnly for those that stay as they are.
  std::vector<QuantizationRule> rules;
  /// The float tensors that have a range of their own, in execution order. The others take that of their inputs.
  std::vector<TensorId> measured;
  /// One for each operator that stays in float.
  std::vector<std::string> warnings;
};

inline bool is_float(const Graph& graph, TensorId id) {
  return id != kNoTensor && graph.tensors[id].type == DataType::kFloat32;
}

}  // namespace hone
