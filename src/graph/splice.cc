#include "graph/splice.h"

namespace hone {

void renumber(std::vector<TensorId>& ids, const std::vector<TensorId>& places) {
  for (TensorId& id : ids) {
    if (id != kNoTensor) id = places[id];
  }
}

std::vector<TensorId> splice(Graph& whole, Graph part, std::vector<TensorId> places) {
  const TensorId first_added = whole.tensor_count();
  for (TensorId id = 0; id < part.tensor_count(); ++id) {
    if (places[id] == kNoTensor) places[id] = whole.add(std::move(part.tensors[id]));
  }
  for (TensorId id = first_added; id < whole.tensor_count(); ++id) {
    std::optional<BlockQuantization>& blocks = whole.tensors[id].blocks;
    if (!blocks) continue;
    blocks->scales = places[blocks->scales];
    if (blocks->zero_points != kNoTensor) blocks->zero_points = places[blocks->zero_points];
  }
  for (Node& node : part.nodes) {
    for (auto* list : {&node.inputs, &node.outputs, &node.intermediates}) renumber(*list, places);
    whole.add(std::move(node));
  }
  return places;
}

}  // namespace hone
