// Gives nodes their narrow weights: under integer activations, for LiteRT's hybrid kernels, or behind a DEQUANTIZE.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/topology.h"
#include "quantize/constants.h"

namespace hone {

/// Is shown the nodes of a float graph, and changes those of the same numbers in `graph`.
class WeightWriter {
 public:
  WeightWriter(Graph& graph, const Uses& uses, const QuantizeOptions& options, std::vector<std::string>& warnings)
      : graph_(graph), uses_(uses), options_(options), warnings_(warnings) {}

  /// For a convolution or fully connected layer. Without `scales`, its activations and bias are floats.
  void round_layer(const NodeView& node, WeightScheme scheme, std::optional<LayerScales> scales);
  /// For any node that computes in float. With `widens`, no product gets a kernel that rounds its data.
  void narrow(const NodeView& node, WeightScheme scheme, bool widens);

 private:
  void narrow_layer(const NodeView& node, WeightScheme scheme, bool widens);
  bool narrow_recurrent(const NodeView& node);
  void narrow_to_halves(const NodeView& node);
  /// Nodes that round one constant alike share the result.
  void set_input(const NodeView& node, int index, Tensor constant);
  /// Puts a DEQUANTIZE between the node and the constant that it was given.
  void widen_input(const NodeView& node, int index);

  Graph& graph_;
  const Uses& uses_;
  const QuantizeOptions& options_;
  std::vector<std::string>& warnings_;
  std::map<TensorId, std::vector<TensorId>> versions_;
  std::map<TensorId, TensorId> widened_;
};

}  // namespace hone
