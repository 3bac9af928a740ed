// Rules that take reshapes and SHAPE out of the way of other rules. SQUEEZE and EXPAND_DIMS count as reshapes.

#include "graph/topology.h"
#include "ops/reference/reduction.h"
#include "passes/engine/rules.h"
#include "passes/rules/match.h"

namespace hone {
namespace {

std::optional<NodeView> reshape_before(const Rewriter& rewriter, TensorId tensor) {
  const std::optional<NodeView> node = rewriter.producer(tensor);
  const bool is_plain =
      node && is_reshape(*node) && keeps_encoding(*node) && node->output().quantization.scales.size() <= 1;
  return is_plain ? node : std::nullopt;
}

/// The shape in which an operand meets the input of `reshape` as, in `shape`, it meets the output.
std::optional<Shape> shape_before(const NodeView& reshape, Shape shape) {
  const Shape before = sure_shape(reshape.input(0));
  const Shape after = sure_shape(reshape.output());
  shape = raised(shape, rank_of(after));
  Shape result(before.size(), 1);
  if (Extent::of(shape) == Extent()) return result;
  if (changes_only_ones(reshape)) {
    for (int from = 0, to = 0; from < rank_of(after); ++from) {
      if (after[from] == 1) continue;
      while (before[to] == 1) ++to;
      result[to++] = shape[from];
    }
    return result;
  }
  // Otherwise only an operand that spans the last axes of both shapes.
  const Extent count = Extent::of(shape);
  int first = rank_of(after);
  while (first > 0 && shape[first - 1] == after[first - 1]) --first;
  if (count.open > 0 || Extent::of(shape, 0, first) != Extent()) return std::nullopt;
  for (int axis = rank_of(before) - 1; axis >= 0; --axis) {
    result[axis] = before[axis];
    if (Extent::of(result) == count) return result;
  }
  return std::nullopt;
}

/// Whether two reshapes are sure to go from one shape to another.
bool are_alike(const NodeView& a, const NodeView& b) {
  return a.id() == b.id() ||
         (sure_shape(a.input(0)) == sure_shape(b.input(0)) && sure_shape(a.output()) == sure_shape(b.output()) &&
          (a.input(0).has_fixed_shape() || (changes_only_ones(a) && changes_only_ones(b))));
}

/// f(reshape(x), ...) -> reshape(f(x, ...)), where input `lead` is that reshape and no node is added in all.
bool forward_reshape_of(Rewriter& rewriter, const NodeView& node, int lead, const Scope& scope) {
  const TensorId moved = node.input_id(lead);
  const std::optional<NodeView> reshape = reshape_before(rewriter, moved);
  if (!reshape || sure_shape(node.input(lead)) != sure_shape(node.output())) return false;
  if (!scope.names(reshape->op()) && !rewriter.producer(reshape->input_id(0))) return false;
  // Runtimes broadcast only so many axes.
  if (node.input_count() > 1 && (reshape->input(0).shape.empty() || reshape->input(0).shape.size() > 4)) return false;

  std::vector<std::function<Term(Emitter&)>> operands;
  int reads = 0;
  bool frees_another = false;
  for (const TensorId id : node.node().inputs) {
    const Tensor& operand = node.graph().tensors[id];
    const std::optional<NodeView> source = rewriter.producer(id);
    const std::optional<NodeView> twin = reshape_before(rewriter, id);
    // Another operand may be the larger along an open axis, and then sizes that were computed for this one are wrong.
    if (twin && id != moved && !node.output().has_fixed_shape() && reshape->has_input(1) &&
        !reshape->input(1).is_constant())
      return false;
    if (twin && are_alike(*twin, *reshape)) {
      reads += id == moved ? 1 : 0;
      frees_another = frees_another || !rewriter.is_shared(id);
      operands.emplace_back([twin](Emitter& emitter) { return emitter.term(twin->input_id(0)); });
    } else if (source && source->node().inputs == std::vector{moved} && !rewriter.is_shared(id) &&
               has_trait(source->node(), kElementwise)) {
      ++reads;  // As in x * logistic(x).
      operands.emplace_back([=](Emitter& emitter) { return repeat(*source, {emitter.term(reshape->input_id(0))}); });
    } else {
      const bool is_free = is_plain_constant(operand) || (twin && !rewriter.is_shared(id));
      const bool may_widen = !fits_into(operand, node.input(lead)) && !changes_only_ones(*reshape);
      const std::optional<Shape> shape =
          is_free && !may_widen ? shape_before(*reshape, sure_shape(operand)) : std::nullopt;
      if (!shape || !is_statable(*shape) || operand.quantization.scales.size() > 1) return false;
      const Shape wanted = operand.shape.empty() ? Shape() : *shape;
      operands.emplace_back([=](Emitter& emitter) { return with_shape(emitter.term(id), wanted); });
    }
  }
  if (reads < rewriter.reads(moved) && !frees_another) return false;
  return rewriter.try_rebuild(node, [&](Emitter& emitter) {
    Terms inputs;
    for (const auto& operand : operands) inputs.push_back(operand(emitter));
    Terms moving = input_terms(emitter, *reshape);
    moving[0] = repeat(node, inputs);
    return repeat(*reshape, moving, node.output_id());
  });
}

}  // namespace

bool merge_reshapes(Rewriter& rewriter, const NodeView& node, const Scope& /*scope*/) {
  if (!is_reshape(node)) return false;
  const std::optional<NodeView> first = reshape_before(rewriter, node.input_id(0));
  if (!first) return false;
  const bool cancels = changes_only_ones(*first) && changes_only_ones(node) && keeps_encoding(node) &&
                       sure_shape(first->input(0)) == sure_shape(node.output());
  if (cancels && rewriter.replace(node, {first->input_id(0)})) return true;
  // The axes of the other two are those of the shape that goes away.
  if (node.op() != Op::RESHAPE) return become_reshape(rewriter, node, first->input_id(0));
  rewriter.set_input(node, 0, first->input_id(0));
  return true;
}

bool forward_reshape(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  if (!has_trait(node, kElementwise) || node.output().quantization.scales.size() > 1) return false;
  for (int lead = 0; lead < node.input_count(); ++lead) {
    if (forward_reshape_of(rewriter, node, lead, scope)) return true;
  }
  return false;
}

bool absorb_reshape(Rewriter& rewriter, const NodeView& node, const Scope& /*scope*/) {
  if (node.op() == Op::FULLY_CONNECTED && !node.option(opt::keep_num_dims) && node.output_count() == 1) {
    const std::optional<NodeView> flatten = reshape_before(rewriter, node.input_id(0));
    if (!flatten || flatten->input(0).shape.size() < 2 || flatten->input(0).shape.size() > 4) return false;
    // A reshape to fixed sizes tells the layer how many rows it has.
    if (flatten->output().has_fixed_shape() != flatten->input(0).has_fixed_shape()) return false;
    rewriter.set_input(node, 0, flatten->input_id(0));
    return true;
  }
  if (!is_reshape(node) || !is_float32(node.output()) || !changes_only_ones(node)) return false;
  const std::optional<NodeView> reduction = rewriter.own_producer(node.input_id(0));
  if (!reduction || !find_operator(reduction->node())->has_option(opt::keep_dims.name) ||
      !reduction->input(1).is_constant())
    return false;
  const bool keeps = !reduction->option(opt::keep_dims);
  const Shape shape = sure_shape(reduction->input(0));
  const std::vector<bool> reduced = reduced_axes(reduction->constant_ints(1), rank_of(shape));
  Shape left;
  for (int axis = 0; axis < rank_of(shape); ++axis) {
    if (keeps || !reduced[axis]) left.push_back(reduced[axis] ? 1 : shape[axis]);
  }
  if (left != sure_shape(node.output())) return false;
  rewriter.edit(*reduction).options.set(opt::keep_dims, keeps);
  rewriter.absorb(*reduction, node);
  return true;
}

int forward_shapes(Graph& graph, std::span<const TensorId> /*kept*/, const Scope& /*scope*/) {
  if (std::ranges::count(graph.nodes, Op::SHAPE, &Node::op) == 0) return 0;
  const std::vector<NodeId> order = execution_order(graph);
  const Uses uses(graph, order);
  const auto is_shape = [&](NodeId id) { return graph.nodes[id].op == Op::SHAPE; };
  std::vector<TensorId> latest = natural_order(graph.tensor_count());
  std::for_each(order.rbegin(), order.rend(), [&](NodeId id) {
    const NodeView node(graph, id);
    const std::optional<WithConstant> operands = WithConstant::of(node);
    const bool is_unary = node.input_count() == 1 && node.output_count() == 1;
    if ((!operands && !is_unary) || find_variant(node) == nullptr || !has_trait(node, kElementwise)) return;
    const TensorId x = operands ? operands->x : node.input_id(0);
    const auto is_other = [&](NodeId reader) { return reader != id && !is_shape(reader); };
    if (uses.producer(x) != kNoNode && (!operands || fits_into(graph.tensors[operands->constant], graph.tensors[x])) &&
        std::ranges::none_of(uses.consumers(x), is_other))
      latest[x] = latest[node.output_id()];
  });
  return static_cast<int>(std::ranges::count_if(order, [&](NodeId id) {
    std::vector<TensorId>& inputs = graph.nodes[id].inputs;
    if (!is_shape(id) || inputs[0] == latest[inputs[0]]) return false;
    inputs[0] = latest[inputs[0]];
    return true;
  }));
}

}  // namespace hone
