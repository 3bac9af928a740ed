#include "passes/rewriter.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/topology.h"
#include "ops/registry.h"

namespace hone {

Rewriter::Rewriter(Graph& graph, std::span<const TensorId> kept)
    : graph_(graph),
      order_(execution_order(graph)),
      reads_(graph.tensors.size()),
      kept_(graph.tensors.size()),
      replacements_(graph.tensors.size()) {
  std::iota(replacements_.begin(), replacements_.end(), 0);
  std::vector<bool> needed(graph.nodes.size());
  for (const NodeId id : order_) {
    needed[id] = true;
    for (const TensorId input : graph.nodes[id].inputs) {
      if (input != kNoTensor) ++reads_[input];
    }
  }
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    if (!needed[id]) graph.erase(id);
  }
  producers_ = find_producers(graph);
  for (const auto list : {kept, std::span<const TensorId>(graph.outputs)}) {
    for (const TensorId id : list) {
      kept_[id] = true;
      ++reads_[id];
    }
  }
}

int Rewriter::sweep(const std::function<bool(const NodeView&)>& rewrite) {
  int count = 0;
  for (const NodeId id : order_) {
    for (TensorId& input : graph_.nodes[id].inputs) {
      if (input != kNoTensor) input = replacements_[input];
    }
    while (is_supported(id) && rewrite({graph_, id})) ++count;
  }
  return count;
}

/// False for an erased node too. One that reads state cannot be moved past the nodes that write it.
bool Rewriter::is_supported(NodeId id) const {
  const Node& node = graph_.nodes[id];
  const auto is_state = [&](TensorId input) { return input != kNoTensor && graph_.tensors[input].is_variable; };
  return !node.has_side_effects && find_variant({graph_, id}) != nullptr &&
         std::none_of(node.inputs.begin(), node.inputs.end(), is_state);
}

std::optional<NodeView> Rewriter::producer(TensorId tensor) const {
  const NodeId id = producers_[tensor];
  if (id == kNoNode || !is_supported(id)) return std::nullopt;
  return NodeView(graph_, id);
}

TensorId Rewriter::add_constant(Tensor tensor) {
  const TensorId id = graph_.add(std::move(tensor));
  producers_.push_back(kNoNode);
  reads_.push_back(0);
  kept_.push_back(false);
  replacements_.push_back(id);
  return id;
}

void Rewriter::set_input(const NodeView& node, int index, TensorId tensor) {
  std::vector<TensorId>& inputs = edit(node).inputs;
  if (index == node.input_count()) inputs.push_back(kNoTensor);
  ++reads_[tensor];
  release({std::exchange(inputs[index], tensor)});
}

void Rewriter::absorb(const NodeView& producer, const NodeView& consumer) {
  const TensorId result = consumer.output_id();
  producers_[std::exchange(edit(producer).outputs[0], result)] = kNoNode;
  erase(consumer.id());
  producers_[result] = producer.id();
}

bool Rewriter::bypass(const NodeView& node) {
  const TensorId input = node.input_id(0);
  const TensorId output = node.output_id();
  if (kept_[output]) {
    const std::optional<NodeView> source = producer(input);
    if (!source || is_shared(input) || source->output_count() != 1) return false;
    absorb(*source, node);
    return true;
  }
  replacements_[output] = input;
  reads_[input] += std::exchange(reads_[output], 0);
  producers_[output] = kNoNode;
  erase(node.id());
  return true;
}

void Rewriter::erase(NodeId id) { release(std::exchange(graph_.nodes[id], {}).inputs); }

void Rewriter::release(std::vector<TensorId> tensors) {
  while (!tensors.empty()) {
    const TensorId id = tensors.back();
    tensors.pop_back();
    if (id == kNoTensor || --reads_[id] > 0) continue;
    // Replaced weights would otherwise pile up, a copy for each node that was folded into them.
    graph_.tensors[id].data = {};
    const std::optional<NodeView> source = producer(id);
    if (!source || source->output_count() != 1) continue;
    tensors.insert(tensors.end(), source->node().inputs.begin(), source->node().inputs.end());
    graph_.erase(source->id());
    producers_[id] = kNoNode;
  }
}

}  // namespace hone
