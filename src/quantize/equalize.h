// Equalisation: a channel between two layers can be scaled up in the first and down in the second, for nothing. The
// factors are chosen so that channels fill the ranges that they have to share: those of the activations, of the second
// layer's rows of weights, and of the first layer's weights where those have one scale.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "graph/graph.h"
#include "hone/compiler.h"
#include "quantize/calibrate.h"

namespace hone {

class Equalizer {
 public:
  /// With `may_be_raised`, layers may not end in the types that the options give them.
  Equalizer(Graph& graph, const QuantizeOptions& options, bool may_be_raised);

  bool has_nothing_to_do() const { return groups_.empty(); }
  /// Threads may call it at once, for different tensors.
  void see(TensorId tensor, std::span<const float> values);
  /// Changes the weights, and marks the tensors between them with their ChannelFactors.
  void apply();

 private:
  /// Tensors whose channels can only be scaled together, and the layers around them.
  struct Group {
    std::vector<TensorId> tensors;
    std::vector<NodeId> writers;
    std::vector<NodeId> readers;
    /// Those that a ReLU6 bounds.
    std::vector<TensorId> capped;
    std::vector<float> factors;
  };

  struct Sightings {
    ChannelPeaks halves;
    std::int64_t count = 0;
  };

  std::vector<float> choose_factors(const Group& group) const;
  void rescale(Group& group, const std::vector<float>& factors);
  bool has_one_scale(NodeId layer) const;

  Graph& graph_;
  const QuantizeOptions& options_;
  std::vector<Group> groups_;
  std::map<TensorId, Sightings> sightings_;
  /// By tensor, the largest size that each channel has had.
  std::map<TensorId, std::vector<float>> peaks_;
  /// By tensor, how many times its peak a channel may be on other inputs.
  std::map<TensorId, float> surges_;
  /// Copies that are being changed.
  std::map<NodeId, std::vector<float>> weights_;
};

}  // namespace hone
