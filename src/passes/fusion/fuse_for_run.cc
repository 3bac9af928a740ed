#include "passes/fusion/fuse_for_run.h"

#include <algorithm>

#include "ops/reference/elementwise.h"
#include "ops/reference/reduction.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "ops/schema/tensor_keys.h"
#include "passes/fusion/formulas.h"

namespace hone {
namespace {

bool is_reduction(const Node& node) { return node.op == Op::MEAN || node.op == Op::SUM; }

NormPattern norm_pattern(const Graph& graph, const Formula& formula) {
  const auto width = static_cast<int>(formula.line.size.known);
  const auto along_line = [&](const std::vector<float>& values) {
    return values.size() == 1 ? std::vector(width, values[0]) : values;
  };
  const bool sums = std::ranges::any_of(formula.members, [&](NodeId id) { return graph.nodes[id].op == Op::SUM; });
  return {formula.source, formula.members,
          std::make_shared<const LayerNorm>(LayerNorm{width, formula.centres, formula.epsilon,
                                                      along_line(formula.scales), along_line(formula.shifts)}),
          !sums && formula.scales.size() == 1 && formula.shifts.size() == 1};
}

/// Whether each of its nodes keeps the shape of the source, whatever that is.
bool keeps_any_shape(const Graph& graph, const Formula& formula) {
  const auto is_spread = [&](TensorId id) {
    return graph.tensors[id].is_constant() && graph.tensors[id].elements() > 1;
  };
  return std::ranges::all_of(formula.members, [&](NodeId id) {
    const NodeView node(graph, id);
    return has_trait(node, kElementwise) && node.output().shape == graph.tensors[formula.source].shape &&
           std::ranges::none_of(node.node().inputs, is_spread);
  });
}

/// The elements of each line that the node reduces; 0 unless its axes are the last ones.
std::int64_t reduced_width(const NodeView& node) {
  const Shape& shape = node.input(0).shape;
  const std::int64_t width = node.input(0).elements() / std::max<std::int64_t>(node.output().elements(), 1);
  const std::vector<bool> reduced = reduced_axes(node.constant_ints(1), rank_of(shape));
  std::int64_t last = 1;
  for (int axis = rank_of(shape) - 1; axis >= 0 && (reduced[axis] || shape[axis] == 1); --axis) last *= shape[axis];
  return last == width ? width : 0;
}

/// Whether broadcasting repeats the operand along the lines of `whole`, or if it is a constant, from line to line.
bool follows_lines(const Tensor& operand, const Shape& whole, std::int64_t width) {
  std::int64_t inner = 1;
  for (int back = 1; back <= rank_of(whole); inner *= whole.end()[-back++]) {
    const bool is_own = (inner < width) == operand.is_constant();
    if ((back <= rank_of(operand.shape) ? operand.shape.end()[-back] : 1) != (is_own ? whole.end()[-back] : 1))
      return false;
  }
  return operand.elements() == (operand.is_constant() ? width : inner / width);
}

}  // namespace

// The formula holds if each tensor in it has a value for each element of the source or for each line, in order.
std::shared_ptr<const LayerNorm> NormPattern::at_present_shapes(const Graph& graph, const Uses& uses) const {
  const std::int64_t count = graph.tensors[source].elements();
  const auto reduction = std::ranges::find_if(members, [&](NodeId id) { return is_reduction(graph.nodes[id]); });
  const std::int64_t width = reduction != members.end() ? reduced_width({graph, *reduction}) : 0;
  if (width == 0 || (width != norm->width && !takes_any_width) ||
      NodeView(graph, members[0]).output().elements() != count)
    return nullptr;
  for (const NodeId id : members) {
    const NodeView node(graph, id);
    const std::int64_t results = node.output().elements();
    const bool is_elementwise = has_trait(node, kElementwise);
    if (is_reduction(node.node()) && (node.input(0).elements() != count || reduced_width(node) != width))
      return nullptr;
    for (int index = 0; index < (is_elementwise ? node.input_count() : 1); ++index) {
      const Tensor& operand = node.input(index);
      if (node.input_id(index) != source && !operand.is_constant() && uses.producer(node.input_id(index)) == kNoNode)
        return nullptr;
      if (!is_elementwise || operand.elements() == (operand.is_constant() ? 1 : results)) continue;
      if (results != count || !follows_lines(operand, node.output().shape, width)) return nullptr;
    }
  }
  if (width == norm->width) return norm;
  return std::make_shared<const LayerNorm>(LayerNorm{static_cast<int>(width), norm->centres, norm->epsilon,
                                                     std::vector(width, norm->scales[0]),
                                                     std::vector(width, norm->shifts[0])});
}

void fuse_formulas_for_run(Graph& graph) {
  const std::vector<NodeId> order = execution_order(graph);
  std::vector<Formula> formulas = find_formulas(graph, order, Uses(graph, order), FoldFor::kRun);
  std::erase_if(formulas, [&](const Formula& formula) {
    if (formula.activation != Activation::kNone || graph.tensors[formula.source].is_variable) return true;
    if (formula.kind == Formula::Kind::kNorm) return !formula.scales_lines();
    return (formula.kind != Formula::Kind::kGelu && formula.kind != Formula::Kind::kTanhGelu) ||
           formula.scales[0] != 1 || !keeps_any_shape(graph, formula);
  });
  // Of those that end with one node, the one with the earliest source does the most.
  std::ranges::reverse(formulas);
  for (const Formula& formula : formulas) {
    if (formula.kind == Formula::Kind::kNorm) {
      graph.nodes[formula.last].annotations.set(norm_pattern(graph, formula));
    } else {
      const Options options = Options().set(opt::approximate, formula.kind == Formula::Kind::kTanhGelu);
      replace_node(graph, formula.last, {.op = Op::GELU, .options = options}, {formula.source});
    }
  }
}

std::optional<ViewOf> merged_view(const NodeView& node, const Uses& uses, std::vector<NodeId>& skipped) {
  // Keeps the search linear in the size of the graph.
  constexpr std::size_t kMostSkipped = 16;
  std::optional<ViewOf> seen = node.output_count() == 1 ? output_view(node, node.output_id()) : std::nullopt;
  for (NodeId reader = node.id(); seen && skipped.size() < kMostSkipped; reader = skipped.back()) {
    const NodeId writer = uses.producer(seen->source);
    // Reading past a copy that stays anyway would only trade dense data for scattered.
    if (writer == kNoNode || (has_trait(node.graph().nodes[reader], kReshape) && !uses.sole_consumer(seen->source)))
      break;
    const std::optional<ViewOf> before = output_view({node.graph(), writer}, seen->source);
    std::optional<View> both = before ? seen->view.through(before->view) : std::nullopt;
    if (!both) break;
    seen = {before->source, std::move(*both)};
    skipped.push_back(writer);
  }
  return seen;
}

void fuse_at_present_shapes(Graph& graph) {
  fuse_formulas_for_run(graph);
  const std::vector<NodeId> order = execution_order(graph);
  const Uses uses(graph, order);
  // From the end, so that each pattern is seen with its members as they were.
  for (const NodeId id : backwards(order)) {
    const NodeView node(graph, id);
    const auto* pattern = node.node().annotations.find<NormPattern>();
    std::vector<NodeId> skipped;
    if (const auto norm = pattern != nullptr ? pattern->at_present_shapes(graph, uses) : nullptr) {
      replace_node(graph, id, fused_node(*norm), {pattern->source});
    } else if (const std::optional<ViewOf> seen = merged_view(node, uses, skipped)) {
      const bool is_whole =
          seen->view.is_prefix() && node.output().elements() == graph.tensors[seen->source].elements();
      if (is_whole || !skipped.empty())
        replace_node(graph, id,
                     is_whole ? Node{.op = Op::RESHAPE, .options = Options().set(opt::new_shape, node.output().shape)}
                              : fused_node(seen->view.merged()),
                     {seen->source});
    }
  }
}

void replace_node(Graph& graph, NodeId id, Node node, std::vector<TensorId> inputs) {
  Node& old = graph.nodes[id];
  if (const auto* origin = old.annotations.find<Origin>()) node.annotations.set(*origin);
  node.inputs = std::move(inputs);
  node.outputs = old.outputs;
  old = std::move(node);
}

}  // namespace hone
