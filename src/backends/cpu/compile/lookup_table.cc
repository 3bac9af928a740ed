#include "backends/cpu/compile/lookup_table.h"

#include <algorithm>
#include <numeric>

#include "graph/extract.h"
#include "ops/schema/registry.h"

namespace hone::cpu {
namespace {

/// More than any activation takes when it is spelled out. A longer chain becomes several tables.
constexpr std::size_t kMaxNodes = 12;

bool contains(const std::vector<std::int32_t>& ids, std::int32_t id) {
  return std::find(ids.begin(), ids.end(), id) != ids.end();
}

bool is_function_of(const NodeView& node, const std::vector<TensorId>& known) {
  if (!has_trait(node, kElementwise) || node.output().quantization.scales.size() > 1) return false;
  for (int index = 0; index < node.input_count(); ++index) {
    const Tensor& input = node.input(index);
    const bool is_known = contains(known, node.input_id(index)) && input.shape == node.output().shape;
    if (!is_known && !(input.is_constant() && input.elements() == 1)) return false;
  }
  return true;
}

}  // namespace

std::vector<NodeId> find_int8_function(const Graph& graph, const Uses& uses, std::span<const int> positions,
                                       TensorId source, NodeId first) {
  if (!is_8_bit(graph.tensors[source].type) || graph.tensors[source].quantization.scales.size() > 1) return {};
  std::vector<TensorId> known = {source};
  std::vector<NodeId> nodes;
  std::size_t longest = 0;
  for (NodeId next = first; next != kNoNode && nodes.size() < kMaxNodes && is_function_of({graph, next}, known);) {
    nodes.push_back(next);
    const TensorId result = graph.nodes[next].outputs[0];
    known.push_back(result);

    bool only_result_leaves = true;
    next = kNoNode;
    for (auto tensor = known.begin() + 1; tensor != known.end(); ++tensor) {
      const std::vector<NodeId>& readers = uses.consumers(*tensor);
      const auto outside =
          std::find_if(readers.begin(), readers.end(), [&](NodeId id) { return !contains(nodes, id); });
      if (*tensor != result && (outside != readers.end() || uses.is_graph_output(*tensor))) only_result_leaves = false;
      if (outside != readers.end() && (next == kNoNode || positions[*outside] < positions[next])) next = *outside;
    }
    if (only_result_leaves && is_8_bit(graph.tensors[result].type)) longest = nodes.size();
  }
  nodes.resize(longest);
  return nodes;
}

std::optional<LookupTable> tabulate(const Graph& graph, TensorId source, std::span<const NodeId> nodes) {
  // The same nodes in a graph of their own, where the source is a vector of all bytes.
  Extract small = extract(graph, nodes);
  std::vector<std::uint8_t> every_byte(256);
  std::iota(every_byte.begin(), every_byte.end(), 0);
  for (TensorId id = 0; id < small.graph.tensor_count(); ++id) {
    Tensor& tensor = small.graph.tensors[id];
    tensor.shape = {small.sources[id] != source && tensor.is_constant() ? 1 : 256};
    if (small.sources[id] == source) tensor.data = Bytes(every_byte);
  }
  Bytes result;
  try {
    for (NodeId id = 0; id < small.graph.node_count(); ++id) {
      result = small.graph.tensors[small.graph.nodes[id].outputs[0]].data = evaluate({small.graph, id})[0];
    }
  } catch (const Error&) {
    return std::nullopt;
  }

  LookupTable table{};
  std::copy_n(result.as<std::uint8_t>().begin(), 256, table.values);
  for (int index = 0; index < 256; ++index) {
    table.row_changes[index] = table.values[index] ^ (index % 128 < 16 ? 0 : table.values[index - 16]);
  }
  return table;
}

}  // namespace hone::cpu
