#include "formats/flat/shuffled_weights.h"

#include <algorithm>
#include <map>

#include "ops/layout/block_copy.h"
#include "ops/schema/circle_keys.h"

namespace hone::flat {
namespace {

constexpr std::int32_t kBlockRows = 16;

bool asks_for_shuffle(const Node& node) {
  return node.op == Op::FULLY_CONNECTED && node.options.get(opt::weights_format) == kShuffledFloats;
}

bool can_shuffle(const NodeView& node) {
  if (!node.has_input(1)) return false;
  const Tensor& weights = node.input(1);
  return weights.is_constant() && weights.type == DataType::kFloat32 && !weights.sparsity &&
         weights.shape.size() == 2 && weights.shape[0] % kBlockRows == 0;
}

Bytes reordered(const Tensor& weights, bool shuffles) {
  const Shape block = {weights.shape[0] / kBlockRows, kBlockRows, weights.shape[1]};
  const Placement plain{dense_strides(block)};
  const Placement shuffled{{plain.strides[0], 1, kBlockRows}};
  std::vector<float> values(weights.elements());
  BlockCopy(weights.type, block, shuffles ? plain : shuffled, shuffles ? shuffled : plain)(weights.data.data(),
                                                                                           values.data());
  return Bytes(std::move(values));
}

/// In place, unless a tensor has other uses too.
void reorder_all(Graph& graph, bool shuffles) {
  std::map<TensorId, std::vector<NodeId>> layers;
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    if (asks_for_shuffle(graph.nodes[id])) layers[graph.nodes[id].inputs[1]].push_back(id);
  }
  if (layers.empty()) return;
  std::map<TensorId, std::size_t> uses;
  for (const TensorId id : graph.outputs) ++uses[id];
  for (const Node& node : graph.nodes) {
    for (const TensorId id : node.inputs) ++uses[id];
  }
  for (const auto& [weights, readers] : layers) {
    const TensorId own = uses[weights] == readers.size() ? weights : graph.add(Tensor(graph.tensors[weights]));
    graph.tensors[own].data = reordered(graph.tensors[own], shuffles);
    for (const NodeId id : readers) graph.nodes[id].inputs[1] = own;
  }
}

}  // namespace

void unshuffle_weights(Graph& graph) {
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    if (asks_for_shuffle(graph.nodes[id]) && !can_shuffle({graph, id}))
      fail("{}: shuffled weights must be constant floats in blocks of {} rows", describe_node(graph, id), kBlockRows);
  }
  reorder_all(graph, false);
}

void shuffle_weights(Graph& graph, Format format) {
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    if (asks_for_shuffle(graph.nodes[id]) && (format != Format::kCircle || !can_shuffle({graph, id})))
      graph.nodes[id].options.set(opt::weights_format, 0);
  }
  reorder_all(graph, true);
}

}  // namespace hone::flat
