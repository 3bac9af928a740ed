// The types in which each node of a calibrated graph is to compute.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/topology.h"
#include "ops/schema/operator.h"
#include "quantize/constants.h"
#include "quantize/masks.h"

namespace hone {

/// The precisions that mending chooses among, from the cheapest to the most exact.
enum class Rung {
  k8Bits,
  k16Bits,
  /// Narrow weights under float activations, which the kernel rounds anew in each run.
  kDynamicRange,
  /// Narrow weights that are widened on loading.
  kWeightOnly,
  kFloat,
};

/// On a node, an input or an output that mending has given a rung. It yields to NodePrecision, and to all that keeps a
/// node in float.
struct Raised {
  Rung rung;
};

/// On a tensor whose clipped values would matter more than a finer step does: its 8 bits cover this many times its
/// extremes.
struct WiderRange {
  float times_extremes;
};

struct NodeForm {
  /// Of its activations.
  DataType type = DataType::kFloat32;
  WeightScheme weights{DataType::kFloat32, Granularity::kChannel};
  /// Whether narrow weights go behind a DEQUANTIZE, even if there is a kernel for them.
  bool widens_weights = false;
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
  /// See find_open_ranges().
  std::set<TensorId> open_ranges;
  /// By node.
  std::vector<NodeForm> forms;
  /// What each float input and output of the graph becomes.
  std::map<TensorId, DataType> input_types;
  std::map<TensorId, DataType> output_types;
  /// Those that were not asked to be.
  FloatNodes left_in_float;
  /// The inputs and outputs that stay floats, since their values must not be rounded.
  std::vector<TensorId> exact_edges;
};

/// Every element of its output is one of its inputs'.
bool only_moves(const NodeView& node);

/// For each tensor, the most layers that lie before it on a way from the inputs. A filter bank, whose weights are never
/// negative, counts for none.
std::vector<int> layer_depths(const Graph& graph, std::span<const NodeId> order);

/// The node's float inputs that are no constants.
std::vector<TensorId> activations_of(const NodeView& node);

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
