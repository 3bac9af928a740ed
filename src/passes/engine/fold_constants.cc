#include "passes/engine/fold_constants.h"

#include <algorithm>
#include <unordered_set>

#include "graph/extract.h"
#include "graph/topology.h"
#include "ops/schema/registry.h"
#include "passes/engine/fold_budget.h"
#include "passes/engine/folded_results.h"

namespace hone {
namespace {

/// A file may grow by this much for a node that it loses: enough for a list of sizes.
constexpr std::size_t kNegligibleBytes = 64;
/// Widening weights, even from four bits, stays below this factor.
constexpr std::size_t kMaxGrowth = 16;
constexpr std::size_t kMaxGrownBytes = std::size_t{64} << 20;

bool has_known_inputs(const NodeView& node, FoldFor purpose) {
  const bool needs_only_shapes = has_trait(node, kReadsOnlyShapes);
  if (needs_only_shapes && purpose == FoldFor::kAnyShape) return false;
  for (int index = 0; index < node.input_count(); ++index) {
    if (!node.has_input(index)) continue;
    const Tensor& input = node.input(index);
    const bool has_fixed_shape = purpose == FoldFor::kRun ? !input.size_depends_on_data : input.has_fixed_shape();
    if (needs_only_shapes ? !has_fixed_shape : (!input.is_constant() || input.is_variable)) return false;
  }
  return true;
}

/// Inputs that other nodes read stay in the file, so only the others pay for the result.
bool would_grow_file(const NodeView& node, const Uses& uses) {
  // Kept even where it is tiny, so that the weights of a model all have one type.
  if (node.op() == Op::DEQUANTIZE || node.op() == Op::DENSIFY) return true;
  std::size_t freed = kNegligibleBytes;
  std::size_t added = 0;
  for (const TensorId id : std::unordered_set(node.node().inputs.begin(), node.node().inputs.end())) {
    if (id != kNoTensor && uses.sole_consumer(id)) freed += node.graph().tensors[id].data.size();
  }
  for (int index = 0; index < node.output_count(); ++index) added += node.output(index).byte_size();
  return added > freed;
}

/// Such a result, of a FILL or a TILE, is left to the run, whose memory has a limit.
bool would_balloon(const NodeView& node) {
  std::size_t read = 0;
  std::size_t added = 0;
  for (int index = 0; index < node.input_count(); ++index)
    read += node.has_input(index) ? node.input(index).byte_size() : 0;
  for (int index = 0; index < node.output_count(); ++index) added += node.output(index).byte_size();
  return added > kMaxGrownBytes && added > kMaxGrowth * read;
}

bool follows_from_shapes(const NodeView& node) {
  const std::vector<TensorId>& inputs = node.node().inputs;
  return has_trait(node, kReadsOnlyShapes) || std::any_of(inputs.begin(), inputs.end(), [&](TensorId id) {
           return id != kNoTensor && node.graph().tensors[id].annotations.find<FoldedFromShapes>() != nullptr;
         });
}

bool can_fold(const NodeView& node, FoldFor purpose, const Scope& scope, const Uses& uses) {
  if (!scope.covers(node.op())) return false;
  if (node.node().has_side_effects || find_variant(node) == nullptr || !has_known_inputs(node, purpose)) return false;
  for (int index = 0; index < node.output_count(); ++index) {
    if (node.output(index).size_depends_on_data) return false;
    // Not every runtime fills an output that is a constant.
    if (purpose == FoldFor::kFile && uses.is_graph_output(node.output_id(index))) return false;
  }
  if (would_balloon(node)) return false;
  // It states the range that its weights were trained for, which the quantiser needs.
  if (purpose == FoldFor::kFile && node.op() == Op::FAKE_QUANT) return scope.names(node.op());
  return purpose != FoldFor::kFile || scope.names(node.op()) || !would_grow_file(node, uses);
}

/// Or else a chain of folds would hold a copy of the weights for each link.
void free_inputs(Graph& graph, NodeId id, const Uses& uses) {
  for (const TensorId input : graph.nodes[id].inputs) {
    if (input != kNoTensor && uses.sole_consumer(input) && uses.producer(input) != kNoNode)
      graph.tensors[input].data = {};
  }
}

/// A DEQUANTIZE of weights, which would otherwise stay in memory beside their packed form.
bool can_defer(const NodeView& node, const Uses& uses) {
  const auto packs_it = [&](NodeId id) {
    const NodeView reader(node.graph(), id);
    const Operator* declared = find_operator(reader.node());
    return declared != nullptr && declared->linear && reader.input_id(1) == node.output_id() &&
           std::ranges::count(reader.node().inputs, node.output_id()) == 1;
  };
  return node.op() == Op::DEQUANTIZE && !uses.is_graph_output(node.output_id()) &&
         std::ranges::all_of(uses.consumers(node.output_id()), packs_it);
}

/// The node's results. A deferred one is empty.
std::vector<Bytes> results_of(Graph& graph, NodeId id, bool defers) {
  if (defers) {
    const auto widen = [alone = std::make_shared<const Graph>(extract(graph, {&id, 1}).graph)] {
      Bytes result = evaluate({*alone, 0})[0];
      NodeView(*alone, 0).input(0).data.release_pages();
      return result;
    };
    graph.tensors[graph.nodes[id].outputs[0]].annotations.set(DeferredData{widen});
    return {Bytes::copy_of({})};
  }
  make_deferred_inputs(graph, id);
  const NodeView node(graph, id);
  std::vector<Bytes> results = folded_results(node);
  if (node.has_input(0)) node.input(0).data.release_pages();
  return results;
}

FoldBudget budget_of(const Graph& graph) {
  FoldBudget budget;
  std::unordered_set<const std::byte*> buffers;
  for (const Tensor& tensor : graph.tensors) {
    if (tensor.is_constant() && buffers.insert(tensor.data.as_stored().first.data()).second) budget.earn(tensor);
  }
  return budget;
}

}  // namespace

void make_deferred_inputs(Graph& graph, NodeId id) {
  for (const TensorId input : graph.nodes[id].inputs) {
    if (input != kNoTensor && graph.tensors[input].data.size() == 0)
      graph.tensors[input].data = data_of(graph.tensors[input]);
  }
}

int fold_constants(Graph& graph, FoldFor purpose, const Scope& scope, const HostedRule& hosted) {
  infer_shapes(graph, hosted);
  const std::vector<NodeId> order = execution_order(graph);
  const Uses uses(graph, order);
  FoldBudget budget = budget_of(graph);
  int folded = 0;
  for (const NodeId id : order) {
    const NodeView node(graph, id);
    if (!can_fold(node, purpose, scope, uses) || !budget.spend(node)) continue;
    const bool from_shapes = follows_from_shapes(node);
    const std::vector<Bytes> results = results_of(graph, id, purpose == FoldFor::kAnyShape && can_defer(node, uses));
    if (purpose == FoldFor::kFile) free_inputs(graph, id, uses);
    for (int index = 0; index < node.output_count(); ++index) {
      Tensor& output = graph.tensors[node.output_id(index)];
      output.data = results[index];
      output.signature.clear();
      if (from_shapes) output.annotations.set(FoldedFromShapes{});
    }
    graph.erase(id);
    ++folded;
  }
  return folded;
}

}  // namespace hone
