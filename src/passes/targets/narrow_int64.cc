#include "passes/targets/narrow_int64.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "graph/topology.h"
#include "passes/rules/match.h"

namespace hone {
namespace {

/// Whether its results are about as large as its operands.
bool stays_small(const NodeView& node) {
  using enum Op;
  if (is_one_of(node.op(), {ADD, SUB})) return node.input(0).is_constant() || node.input(1).is_constant();
  return !is_one_of(node.op(), {MUL, SUM, MEAN, REDUCE_PROD, CUMSUM, SCATTER_ND, BITCAST, REDUCE_WINDOW, CUSTOM}) &&
         !has_trait(node, kHosted);
}

bool fits_32_bits(const Tensor& tensor) {
  return std::ranges::all_of(tensor.data.as<std::int64_t>(),
                             [](std::int64_t value) { return std::in_range<std::int32_t>(value); });
}

void restate_types(Graph& graph, NodeId id) {
  const NodeView node(graph, id);
  Options& options = graph.nodes[id].options;
  if (node.op() == Op::CAST) options.set(opt::cast_from, node.input(0).type).set(opt::cast_to, node.output().type);
  if (is_one_of(node.op(), {Op::ARG_MAX, Op::ARG_MIN})) options.set(opt::index_type, DataType::kInt32);
  if (node.op() == Op::SHAPE) options.set(opt::shape_type, DataType::kInt32);
}

}  // namespace

bool narrow_int64(Module& module, const Target& target, std::vector<std::string>& warnings) {
  Graph& graph = module.main();
  const std::vector<NodeId> order = execution_order(graph);
  std::set<TensorId> wide;
  bool is_needed = false;
  for (const NodeId id : order) {
    const NodeView node(graph, id);
    std::vector<TensorId> operands = node.node().inputs;
    operands.insert(operands.end(), node.node().outputs.begin(), node.node().outputs.end());
    std::erase_if(operands, [&](TensorId tensor) {
      return tensor == kNoTensor || graph.tensors[tensor].type != DataType::kInt64;
    });
    // A bias is INT64 for the sums of its layer.
    if (operands.empty() || (find_variant(node) != nullptr && find_operator(node.node())->linear)) continue;
    const auto fits = [&](TensorId tensor) { return fits_32_bits(graph.tensors[tensor]); };
    if (find_variant(node) == nullptr || !stays_small(node) || !std::ranges::all_of(operands, fits)) return false;
    is_needed = is_needed || !target.obstacle(node).empty();
    wide.insert(operands.begin(), operands.end());
  }
  if (!is_needed) return false;
  std::vector<std::string> edges;
  for (const TensorId id : wide) {
    Tensor& tensor = graph.tensors[id];
    const std::span values = tensor.data.as<std::int64_t>();
    if (tensor.is_constant()) tensor.data = Bytes(std::vector<std::int32_t>(values.begin(), values.end()));
    tensor.type = DataType::kInt32;
    if (std::ranges::count(graph.inputs, id) + std::ranges::count(graph.outputs, id) > 0)
      edges.push_back(quote(tensor.name));
  }
  for (const NodeId id : order) restate_types(graph, id);
  warnings.push_back(fmt::format("{} cannot compute with INT64, so the model's indices are INT32{}", target.name,
                                 edges.empty() ? "" : ", also in " + join(edges, ", ")));
  return true;
}

}  // namespace hone
