#include "runtime/partitions.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "graph/extract.h"
#include "graph/splice.h"
#include "passes/engine/fold_constants.h"
#include "runtime/memory_plan.h"
#include "runtime/partitioner.h"

namespace hone {
namespace {

/// A partition in a graph of its own.
struct Piece {
  Graph graph;
  /// The tensors of the whole that are its inputs and outputs.
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  std::vector<Step> steps;
};

Piece compile_piece(const Graph& whole, int origin, const Uses& uses, const NodeGroup& partition,
                    const Session& session) {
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
  const Backend& backend = *session.backends.entries[partition.kind].backend;
  backend.rewrite(piece.graph);
  piece.steps =
      backend.compile(session.part(origin, piece.graph, execution_order(piece.graph), session.thread_count()));
  return piece;
}

void append(Partitions& whole, Piece piece) {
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

/// Lets go of the constants that only packing needed, such as weights that were widened from float16.
void release_unread_constants(Graph& graph, std::span<const Step> steps) {
  std::set<TensorId> read(graph.outputs.begin(), graph.outputs.end());
  for (const Step& step : steps) read.insert(step.inputs.begin(), step.inputs.end());
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    if (!read.contains(id)) graph.tensors[id].data = {};
  }
}

}  // namespace

Partitions compile_partitions(Graph graph, int origin, const Session& session, bool is_whole_model) {
  const std::vector<BackendList::Entry>& entries = session.backends.entries;
  fold_constants(graph, FoldFor::kRun);
  const std::vector<NodeId> order = execution_order(graph);
  for (const NodeId id : order) {
    check_operands_fit({graph, id});
    make_deferred_inputs(graph, id);
  }
  Partitioner partitioner(graph, order, session.backends);
  std::vector<NodeGroup> partitions = partitioner.partition(is_whole_model);
  const Uses uses(graph, order);
  std::map<std::pair<int, std::vector<NodeId>>, Piece> pieces;
  const auto prepares = [&](const NodeGroup& partition) {
    const std::pair key(partition.kind, partition.nodes);
    try {
      if (!pieces.contains(key)) pieces.emplace(key, compile_piece(graph, origin, uses, partition, session));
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

  Partitions whole{.placement = partitioner.placement(partitions)};
  whole.graph = std::move(graph);
  whole.graph.nodes.clear();
  for (const NodeGroup& partition : partitions) append(whole, std::move(pieces.at({partition.kind, partition.nodes})));
  release_unread_constants(whole.graph, whole.steps);
  return whole;
}

}  // namespace hone
