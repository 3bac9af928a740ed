#include "passes/engine/rewriter.h"

#include <algorithm>
#include <array>
#include <utility>

#include "graph/topology.h"
#include "ops/schema/registry.h"
#include "passes/builder/movement.h"
#include "passes/engine/sizes.h"

namespace hone {
namespace {

/// For one node of the graph and all that is made of it in one sweep. Real patterns need under ten. The limit is why
/// the optimiser ends, in linear time, whatever the rules do.
constexpr int kMostRewrites = 32;

bool rounds(const NodeView& node) {
  return has_trait(node, kJumps) || node.op() == Op::CAST || node.op() == Op::QUANTIZE;
}

}  // namespace

Rewriter::Rewriter(Graph& graph, std::span<const TensorId> kept)
    : graph_(graph), order_(execution_order(graph)), states_(graph.tensors.size()) {
  std::vector<bool> needed(graph.nodes.size());
  for (const NodeId id : order_) {
    needed[id] = true;
    for (const TensorId output : graph.nodes[id].outputs) states_[output].producer = id;
    for (const TensorId input : graph.nodes[id].inputs) {
      if (input != kNoTensor) ++states_[input].reads;
    }
  }
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    if (!needed[id]) graph.erase(id);
  }
  for (const auto list : {kept, std::span<const TensorId>(graph.outputs)}) {
    for (const TensorId id : list) {
      if (!std::exchange(states_[id].is_kept, true)) ++states_[id].reads;
    }
  }
  mark_rounded();
}

void Rewriter::mark_rounded() {
  std::for_each(order_.rbegin(), order_.rend(), [&](NodeId id) {
    const NodeView node(graph_, id);
    const bool passes_on = node.output_count() == 1 && is_rounded(node.output_id());
    const Operator* declared = passes_on ? find_operator(node.node()) : nullptr;
    if (!rounds(node) && (declared == nullptr || !(declared->has(kElementwise | kReshape)))) return;
    for (const TensorId input : node.node().inputs) {
      if (input != kNoTensor) states_[input].is_rounded = true;
    }
  });
}

int Rewriter::sweep(const Rule& rule) {
  int count = 0;
  std::vector<NodeId> waiting;
  for (const NodeId first : order_) {
    waiting = {first};
    for (int left = kMostRewrites; left > 0 && !waiting.empty();) {
      const NodeId known = graph_.node_count();
      const NodeView node = refreshed(waiting.back());
      if (!is_supported(node.id()) || !rule(node)) {
        waiting.pop_back();
        continue;
      }
      ++count;
      --left;
      for (NodeId id = graph_.node_count() - 1; id >= known; --id) waiting.push_back(id);
    }
  }
  finish_sweep();
  return count;
}

int Rewriter::sweep_all(const Rule& rule) {
  const auto count = std::ranges::count_if(
      order_, [&](NodeId id) { return !graph_.nodes[id].outputs.empty() && rule(refreshed(id)); });
  finish_sweep();
  return static_cast<int>(count);
}

void Rewriter::finish_sweep() {
  for (NodeId id = 0; id < graph_.node_count(); ++id) refreshed(id);
}

/// False for an erased node too. One that reads state cannot be moved past the nodes that write it.
bool Rewriter::is_supported(NodeId id) const {
  const Node& node = graph_.nodes[id];
  const auto is_odd = [&](TensorId tensor) {
    return tensor != kNoTensor && (graph_.tensors[tensor].is_variable || !has_rank(graph_.tensors[tensor]));
  };
  return !node.outputs.empty() && !node.has_side_effects && find_variant({graph_, id}) != nullptr &&
         !has_trait(node, kHosted) && std::ranges::none_of(node.inputs, is_odd) &&
         std::ranges::none_of(node.outputs, is_odd);
}

TensorId Rewriter::resolve(TensorId id) const {
  TensorId last = id;
  while (last != kNoTensor && states_[last].replacement != kNoTensor) last = states_[last].replacement;
  while (id != last) id = std::exchange(states_[id].replacement, last);
  return last;
}

NodeView Rewriter::refreshed(NodeId id) const {
  for (TensorId& input : graph_.nodes[id].inputs) input = resolve(input);
  return {graph_, id};
}

std::optional<NodeView> Rewriter::producer(TensorId tensor) const {
  // No pattern looks into a wide node, and checking it for each of its readers would take quadratic time.
  constexpr std::size_t kMostOperands = 64;
  const NodeId id = states_[tensor].producer;
  if (id == kNoNode || graph_.nodes[id].inputs.size() + graph_.nodes[id].outputs.size() > kMostOperands ||
      !is_supported(id))
    return std::nullopt;
  return refreshed(id);
}

std::optional<NodeView> Rewriter::producer(TensorId tensor, Op op) const {
  const NodeId id = states_[tensor].producer;
  return id != kNoNode && graph_.nodes[id].op == op ? producer(tensor) : std::nullopt;
}

std::optional<NodeView> Rewriter::own_producer(TensorId tensor) const {
  return is_shared(tensor) ? std::nullopt : producer(tensor);
}

std::optional<NodeView> Rewriter::own_producer(TensorId tensor, Op op) const {
  return is_shared(tensor) ? std::nullopt : producer(tensor, op);
}

TensorId Rewriter::add_constant(Tensor tensor) {
  states_.emplace_back();
  return graph_.add(std::move(tensor));
}

void Rewriter::set_input(const NodeView& node, int index, TensorId tensor) {
  std::vector<TensorId>& inputs = edit(node).inputs;
  if (index == node.input_count()) inputs.push_back(kNoTensor);
  ++states_[tensor].reads;
  release({std::exchange(inputs[index], tensor)});
}

bool Rewriter::become(const NodeView& node, Op op, std::vector<TensorId> inputs, Options options) {
  for (const TensorId input : inputs) {
    if (input != kNoTensor) ++states_[input].reads;
  }
  Node old = std::exchange(edit(node), {.op = op, .inputs = std::move(inputs), .options = std::move(options)});
  edit(node).outputs = std::move(old.outputs);
  edit(node).annotations = std::move(old.annotations);
  release(std::move(old.inputs));
  return true;
}

void Rewriter::absorb(const NodeView& producer, const NodeView& consumer) {
  const TensorId result = consumer.output_id();
  states_[std::exchange(edit(producer).outputs[0], result)].producer = kNoNode;
  states_[result].producer = producer.id();
  release(std::exchange(edit(consumer), {}).inputs);
}

bool Rewriter::can_rename(TensorId id) const {
  const NodeId writer = states_[id].producer;
  return !states_[id].is_kept && writer != kNoNode && !graph_.tensors[id].is_variable;
}

void Rewriter::redirect(TensorId from, TensorId to) {
  states_[to].reads += std::exchange(states_[from].reads, 0);
  states_[to].is_rounded = is_rounded(to) || is_rounded(from);
  states_[from].replacement = to;
  states_[from].producer = kNoNode;
}

bool Rewriter::replace(const NodeView& node, const std::vector<TensorId>& values) {
  for (int index = 0; index < node.output_count(); ++index) {
    if (states_[node.output_id(index)].is_kept && !can_rename(values[index])) return false;
  }
  hand_over(node, values, graph_.tensor_count());
  return true;
}

/// An output lives on, with its name, where it is kept or its value is new. That value's node then writes it.
void Rewriter::hand_over(const NodeView& node, const std::vector<TensorId>& values, TensorId first_new) {
  Node old = std::exchange(edit(node), {});
  std::vector<TensorId> held = std::move(old.inputs);
  for (std::size_t index = 0; index < values.size(); ++index) {
    const TensorId output = old.outputs[index];
    const TensorId value = resolve(values[index]);
    if (can_rename(value) && (states_[output].is_kept || value >= first_new)) {
      states_[output].producer = states_[value].producer;
      std::ranges::replace(graph_.nodes[states_[value].producer].outputs, value, output);
      redirect(value, output);
    } else {
      redirect(output, value);
    }
    // Releasing it again removes a value that nothing reads.
    ++states_[held.emplace_back(resolve(value))].reads;
  }
  release(std::move(held));
}

void Rewriter::adopt(const NodeView& node, NodeId first_new_node, const std::vector<TensorId>& values) {
  const auto first_new = static_cast<TensorId>(states_.size());
  states_.resize(graph_.tensors.size(), {.is_rounded = is_rounded(node.output_id())});
  std::vector<TensorId> made;
  for (NodeId id = first_new_node; id < graph_.node_count(); ++id) {
    Node& added = graph_.nodes[id];
    if (const auto* origin = node.node().annotations.find<Origin>()) added.annotations.set(*origin);
    for (const TensorId input : added.inputs) {
      if (input != kNoTensor) ++states_[input].reads;
    }
    for (const TensorId output : added.outputs) {
      states_[output] = {.producer = id, .reads = 1, .is_rounded = is_rounded(output)};
      made.push_back(output);
    }
  }
  hand_over(node, values, first_new);
  release(std::move(made));
}

void Rewriter::rebuild(const NodeView& node, const Builder& builder, Module* module) {
  const NodeId first_new_node = graph_.node_count();
  build::Emitter emitter(graph_, module);
  emitter.set_label(node.output().name);
  const build::Terms results = builder(emitter);
  require(std::ssize(results) == node.output_count(), "has {} outputs, and needs {}", node.output_count(),
          results.size());
  std::vector<TensorId> values;
  for (int index = 0; index < node.output_count(); ++index) {
    const build::Term& result = results[index];
    require(result.type() == node.output(index).type, "its output {} must be {}", index, type_name(result.type()));
    TensorId value = emitter.place(result);
    const bool is_taken = result.is_constant() || (value < std::ssize(states_) && !can_rename(value));
    if (is_taken && states_[node.output_id(index)].is_kept) {
      const TensorId sizes = emitter.place(build::shape_vector(result));
      const TensorId copy = graph_.add(Tensor(node.output(index)));
      graph_.add(Node{.op = Op::RESHAPE, .inputs = {std::exchange(value, copy), sizes}, .outputs = {copy}});
    }
    values.push_back(value);
  }
  adopt(node, first_new_node, values);
}

bool Rewriter::try_rebuild(const NodeView& node, const std::function<build::Term(build::Emitter&)>& builder) {
  const std::size_t nodes = graph_.nodes.size();
  try {
    rebuild(node, [&](build::Emitter& emitter) { return build::Terms{builder(emitter)}; });
    return true;
  } catch (const Error&) {
    graph_.nodes.resize(nodes);
    graph_.tensors.resize(states_.size());
    return false;
  }
}

void Rewriter::release(std::vector<TensorId> tensors) {
  while (!tensors.empty()) {
    const TensorId id = resolve(tensors.back());
    tensors.pop_back();
    if (id == kNoTensor || --states_[id].reads > 0) continue;
    // Replaced weights would otherwise pile up, a copy for each node that was folded into them.
    if (!graph_.tensors[id].sparsity) graph_.tensors[id].data = {};
    const std::optional<NodeView> source = producer(id);
    if (!source || std::ranges::any_of(source->node().outputs, [&](TensorId other) { return reads(other) > 0; }))
      continue;
    const Node dead = std::exchange(edit(*source), {});
    for (const TensorId output : dead.outputs) states_[output].producer = kNoNode;
    tensors.insert(tensors.end(), dead.inputs.begin(), dead.inputs.end());
  }
}

}  // namespace hone
