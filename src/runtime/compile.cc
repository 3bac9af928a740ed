#include "runtime/compile.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "graph/extract.h"
#include "graph/splice.h"
#include "runtime/partitioner.h"
#include "runtime/plan.h"

namespace hone {
namespace {

/// Preparing a node may take memory in proportion to its tensors, so this cannot wait for the plan.
void check_operands_fit(const Graph& graph, NodeId id) {
  const Node& node = graph.nodes[id];
  std::set<TensorId> operands(node.inputs.begin(), node.inputs.end());
  operands.insert(node.outputs.begin(), node.outputs.end());
  std::uint64_t bytes = 0;
  for (const TensorId operand : operands) {
    if (operand != kNoTensor && !graph.tensors[operand].is_constant()) bytes += graph.tensors[operand].byte_size();
  }
  NodeView(graph, id).blame([&] { check_working_memory(bytes); });
}

std::vector<Step> compile_with(const Backend& backend, Graph& graph, const Session& session) {
  backend.rewrite(graph);
  const auto release = [&](TensorId id) { graph.tensors[id].data = {}; };
  return backend.compile(
      {graph, execution_order(graph), session.thread_count(), *session.weights, session.may_round, release});
}

/// A partition in a graph of its own.
struct Piece {
  Graph graph;
  /// The tensors of the whole that are its inputs and outputs.
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  std::vector<Step> steps;
};

Piece compile_piece(const Graph& whole, const Uses& uses, const NodeGroup& partition, const Session& session) {
  Extract part = extract(whole, partition.nodes);
  std::vector<NodeId> members = partition.nodes;
  std::ranges::sort(members);
  std::erase_if(part.graph.outputs, [&](TensorId id) {
    const auto is_member = [&](NodeId reader) { return std::ranges::binary_search(members, reader); };
    return !uses.is_graph_output(part.sources[id]) && std::ranges::all_of(uses.consumers(part.sources[id]), is_member);
  });
  Piece piece{.inputs = part.graph.inputs, .outputs = part.graph.outputs};
  renumber(piece.inputs, part.sources);
  renumber(piece.outputs, part.sources);
  piece.graph = std::move(part.graph);
  piece.steps = compile_with(*session.backends.entries[partition.kind].backend, piece.graph, session);
  return piece;
}

void append(CompiledGraph& whole, Piece piece) {
  std::vector<TensorId> places(piece.graph.tensors.size(), kNoTensor);
  for (std::size_t index = 0; index < piece.inputs.size(); ++index)
    places[piece.graph.inputs[index]] = piece.inputs[index];
  for (std::size_t index = 0; index < piece.outputs.size(); ++index)
    places[piece.graph.outputs[index]] = piece.outputs[index];
  const NodeId first_node = whole.graph.node_count();
  places = splice(whole.graph, std::move(piece.graph), std::move(places));
  for (Step& step : piece.steps) {
    for (NodeId& id : step.nodes) id += first_node;
    renumber(step.inputs, places);
    renumber(step.outputs, places);
    whole.steps.push_back(std::move(step));
  }
}

}  // namespace

CompiledGraph compile(Graph graph, const Session& session, bool is_whole_model) {
  const std::vector<BackendList::Entry>& entries = session.backends.entries;
  const std::vector<NodeId> order = execution_order(graph);
  for (const NodeId id : order) check_operands_fit(graph, id);
  Partitioner partitioner(graph, order, session.backends);
  std::vector<NodeGroup> partitions = partitioner.partition(is_whole_model);
  // With nothing to fall back on, no second copy need keep the weights alive while they are packed.
  if (partitions.size() == 1 && partitions[0].kind + 1 == std::ssize(entries) && !entries.back().backend->handover()) {
    CompiledGraph whole{.placement = partitioner.placement(partitions)};
    whole.graph = std::move(graph);
    whole.steps = compile_with(*entries.back().backend, whole.graph, session);
    return whole;
  }

  const Uses uses(graph, order);
  std::map<std::pair<int, std::vector<NodeId>>, Piece> pieces;
  const auto prepares = [&](const NodeGroup& partition) {
    const std::pair key(partition.kind, partition.nodes);
    try {
      if (!pieces.contains(key)) pieces.emplace(key, compile_piece(graph, uses, partition, session));
      return true;
    } catch (const Error& error) {
      partitioner.refuse(partition.nodes, fmt::format("preparing its partition failed: {}", error.what()));
      session.backends.warn(
          fmt::format("backend {} failed to prepare the partition that starts at {}, which goes to the next one: {}",
                      quote(entries[partition.kind].name), describe_node(graph, partition.nodes[0]), error.what()));
      return false;
    }
  };
  while (std::ranges::count_if(partitions, prepares) < std::ssize(partitions))
    partitions = partitioner.partition(is_whole_model);

  CompiledGraph whole{.placement = partitioner.placement(partitions)};
  whole.graph = std::move(graph);
  whole.graph.nodes.clear();
  for (const NodeGroup& partition : partitions) append(whole, std::move(pieces.at({partition.kind, partition.nodes})));
  return whole;
}

}  // namespace hone
