#include "graph/extract.h"

#include <unordered_map>

namespace hone {

Extract extract(const Graph& graph, std::span<const NodeId> nodes) {
  Extract result;
  std::unordered_map<TensorId, TensorId> copies;
  // Renumbers `id`, and says whether this is its first use.
  const auto copy = [&](TensorId& id) {
    if (id == kNoTensor) return false;
    const auto [entry, is_new] = copies.try_emplace(id, result.graph.tensor_count());
    if (is_new) {
      result.graph.add(graph.tensors[id]);
      result.sources.push_back(id);
    }
    id = entry->second;
    return is_new;
  };

  for (const NodeId id : nodes) {
    Node node = graph.nodes[id];
    if (node.annotations.find<Origin>() == nullptr) node.annotations.set(Origin{.node = id});
    for (TensorId& input : node.inputs) {
      if (!copy(input)) continue;
      if (!result.graph.tensors[input].is_constant()) result.graph.inputs.push_back(input);
      if (std::optional<BlockQuantization> blocks = result.graph.tensors[input].blocks) {
        copy(blocks->scales);
        copy(blocks->zero_points);
        result.graph.tensors[input].blocks = blocks;
      }
    }
    for (TensorId& inner : node.intermediates) copy(inner);
    for (TensorId& output : node.outputs) {
      copy(output);
      result.graph.outputs.push_back(output);
    }
    result.graph.add(std::move(node));
  }
  return result;
}

}  // namespace hone
