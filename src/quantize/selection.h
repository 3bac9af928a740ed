// The types in which each node of a calibrated graph is to compute.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/topology.h"
#include "ops/operator.h"
#include "quantize/constants.h"
#include "quantize/masks.h"

namespace hone {

struct NodeForm {
  /// Of its activations.
  DataType type = DataType::kFloat32;
  WeightScheme weights{DataType::kFloat32, Granularity::kChannel};
  QuantizationRule::Kind kind = QuantizationRule::Kind::kFloatOnly;
  /// Of a fixed output, in `type`.
  Quantization output;
};

/// By reason.
using FloatNodes = std::map<std::string, std::vector<NodeId>>;

struct Selection {
  /// A graph that others call keeps float inputs and outputs.
  Selection(const Graph& graph, const QuantizeOptions& options, bool is_called);

  /// The needed nodes, in execution order.
  std::vector<NodeId> order;
  Uses uses;
  Masks masks;
  /// By node.
  std::vector<NodeForm> forms;
  /// What each float input and output of the graph becomes.
  std::map<TensorId, DataType> input_types;
  std::map<TensorId, DataType> output_types;
  /// Those that were not asked to be.
  FloatNodes left_in_float;
};

inline bool is_float32(const Graph& graph, TensorId id) {
  return id != kNoTensor && graph.tensors[id].type == DataType::kFloat32;
}

/// A float tensor that is no constant.
inline bool is_activation(const Graph& graph, TensorId id) {
  return is_float32(graph, id) && !graph.tensors[id].is_constant();
}

/// False only for an activation that is not Calibrated.
inline bool has_range(const Graph& graph, TensorId id) {
  return !is_activation(graph, id) || graph.tensors[id].annotations.find<Calibrated>() != nullptr;
}

}  // namespace hone
