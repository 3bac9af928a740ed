// The layers of a deep model repeat, so a reshape works out the first of each kind and copies the result to its twins.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "graph/graph.h"

namespace hone {

/// By node, a number from 0 that it shares with the nodes which do the same to their inputs. Only the weights and the
/// bias of a convolution or a fully connected layer may differ among them.
std::vector<int> find_twin_classes(const Graph& graph, const std::vector<NodeId>& nodes);

/// The last few nodes of each class that were worked out in full.
class Models {
 public:
  explicit Models(const std::vector<int>& classes)
      : classes_(classes), models_(classes.size(), {kNoNode, kNoNode, kNoNode, kNoNode}) {}

  /// The first model of the node's class that `fits`; if there is none, the node becomes one.
  template <class Fits>
  NodeId find_or_add(NodeId id, const Fits& fits) {
    std::array<NodeId, 4>& models = models_[classes_[id]];
    for (const NodeId model : models) {
      if (model != kNoNode && model != id && fits(model)) return model;
    }
    const auto own = std::find(models.begin(), models.end() - 1, id);
    std::rotate(models.begin(), own, own + 1);
    models[0] = id;
    return kNoNode;
  }

 private:
  const std::vector<int>& classes_;
  std::vector<std::array<NodeId, 4>> models_;
};

}  // namespace hone
