// Rules that merge a transpose with its neighbours. move_transposes.cc brings distant ones together.

#include "ops/reference/matrix_product.h"
#include "passes/engine/rules.h"
#include "passes/rules/match.h"

namespace hone {
namespace {

/// A TRANSPOSE and its order.
struct Transposing {
  NodeView node;
  AxisOrder order;

  static std::optional<Transposing> of(const std::optional<NodeView>& node) {
    const std::optional<AxisOrder> order = node ? transpose_order(*node) : std::nullopt;
    return order ? std::optional(Transposing{*node, *order}) : std::nullopt;
  }
};

/// The finest axes of which two shapes are both made.
struct CommonAxes {
  /// Lists of fine axes, one for each axis of a shape.
  using Groups = std::vector<AxisOrder>;

  Shape sizes;
  Groups first;
  Groups second;

  static std::optional<CommonAxes> of(Shape a, Shape b) {
    if (!is_statable(a) || Extent::of(a) != Extent::of(b) || Extent::of(a).known == 0) return std::nullopt;
    CommonAxes common{{}, Groups(a.size()), Groups(b.size())};
    for (std::size_t i = 0, j = 0;;) {
      while (i < a.size() && a[i] == 1) ++i;
      while (j < b.size() && b[j] == 1) ++j;
      if (i == a.size() || j == b.size()) return common;
      const std::int32_t size = std::min(a[i], b[j]);
      if (size == kUnknownSize ? a[i] != b[j] : std::max(a[i], b[j]) % size != 0) return std::nullopt;
      common.first[i].push_back(rank_of(common.sizes));
      common.second[j].push_back(rank_of(common.sizes));
      common.sizes.push_back(size);
      a[i] /= size;
      b[j] /= size;
    }
  }
};

AxisOrder joined(const CommonAxes::Groups& groups) {
  AxisOrder all;
  for (const AxisOrder& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

/// The order in which `groups` make up `whole`, if they do. Empty ones go where `shape` has its ones, if that fits.
std::optional<AxisOrder> arrange(const CommonAxes::Groups& groups, const AxisOrder& whole, const Shape& shape) {
  const AxisOrder places = inverse_of(whole);
  AxisOrder order;
  AxisOrder ones;
  for (const std::int32_t axis : natural_order(static_cast<int>(groups.size())))
    (groups[axis].empty() ? ones : order).push_back(axis);
  std::ranges::sort(order, {}, [&](std::int32_t axis) { return places[groups[axis][0]]; });
  if (joined(reordered(groups, order)) != whole) return std::nullopt;
  const bool fits = shape.size() == groups.size() && std::ranges::count(shape, 1) == std::ssize(ones);
  int at = -1;
  for (const std::int32_t axis : ones) {
    at = fits ? static_cast<int>(std::find(shape.begin() + at + 1, shape.end(), 1) - shape.begin()) : axis;
    order.insert(order.begin() + std::min(at, rank_of(order)), axis);
  }
  return order;
}

/// transpose(reshape(transpose(x))) -> one transpose or none, between reshapes.
bool merge_across_reshape(Rewriter& rewriter, const Transposing& last) {
  const std::optional<NodeView> reshape = rewriter.own_producer(last.node.input_id(0));
  if (!reshape || !is_reshape(*reshape) || !keeps_encoding(*reshape)) return false;
  const auto first = Transposing::of(rewriter.own_producer(reshape->input_id(0), Op::TRANSPOSE));
  if (!first || reshape->output().quantization.scales.size() > 1) return false;
  const auto common = CommonAxes::of(sure_shape(reshape->input(0)), sure_shape(reshape->output()));
  if (!common) return false;

  const Shape before = sure_shape(first->node.input(0));
  const Shape after = sure_shape(last.node.output());
  const CommonAxes::Groups source = reordered(common->first, inverse_of(first->order));
  const CommonAxes::Groups target = reordered(common->second, last.order);
  const AxisOrder from = joined(source);
  const AxisOrder to = joined(target);
  Shape shape = reordered(common->sizes, from);
  AxisOrder order = reordered(inverse_of(from), to);
  if (const std::optional<AxisOrder> stored = arrange(target, from, before)) {
    shape = reordered(after, *stored);
    order = inverse_of(*stored);
  } else if (const std::optional<AxisOrder> direct = arrange(source, to, after)) {
    shape = before;
    order = *direct;
  } else if (shape.size() > std::max({before.size(), after.size(), std::size_t{5}})) {
    return false;
  }
  return rewriter.try_rebuild(last.node, [&](Emitter& emitter) {
    const Term x = emitter.term(first->node.input_id(0));
    return with_shape(from == to ? x : transpose_tensor(with_shape(x, shape), order), after);
  });
}

bool swaps_axes(const AxisOrder& order, int axis) {
  AxisOrder swapped = natural_order(rank_of(order));
  if (axis < 0 || axis + 1 >= rank_of(order)) return false;
  std::swap(swapped[axis], swapped[axis + 1]);
  return order == swapped;
}

/// matmul(transpose(a), b) -> matmul(a, b) with adj_x, and likewise for b.
bool absorb_into_matmul(Rewriter& rewriter, const NodeView& node) {
  // With integer weights, the scales of a side go by its rows.
  if (node.input(0).type != node.input(1).type) return false;
  for (const int side : {0, 1}) {
    const auto swap = Transposing::of(rewriter.producer(node.input_id(side), Op::TRANSPOSE));
    if (!swap || !swaps_axes(swap->order, rank_of(swap->order) - 2) || !keeps_encoding(swap->node)) continue;
    const OptionKey<bool>& key = side == 0 ? opt::adjoint_left : opt::adjoint_right;
    rewriter.edit(node).options.set(key, !node.option(key));
    rewriter.set_input(node, side, swap->node.input_id(0));
    return true;
  }
  return false;
}

/// fully_connected(flatten(transpose(x)), w) -> fully_connected(flatten(x), w with its columns in the order of x).
bool absorb_into_weights(Rewriter& rewriter, const NodeView& node) {
  const std::optional<NodeView> flatten = rewriter.producer(node.input_id(0), Op::RESHAPE);
  if (node.output_count() != 1 || (flatten ? !keeps_encoding(*flatten) : node.option(opt::keep_num_dims))) return false;
  const auto moved = Transposing::of(rewriter.own_producer((flatten ? *flatten : node).input_id(0), Op::TRANSPOSE));
  if (!moved || rewriter.is_shared(node.input_id(1)) || !keeps_encoding(moved->node)) return false;
  const std::optional<NodeView> widen = rewriter.producer(node.input_id(1), Op::DEQUANTIZE);
  const TensorId stored = widen ? widen->input_id(0) : node.input_id(1);
  const Tensor& weights = node.graph().tensors[stored];
  if (!is_plain_constant(weights) || (weights.quantization.scales.size() > 1 && weights.quantization.axis != 0))
    return false;

  const Shape shape = sure_shape(moved->node.output());
  const AxisOrder back = inverse_of(moved->order);
  Shape columns = {kUnknownSize};
  AxisOrder order = {0};
  int first = 0;
  while (first < rank_of(back) && back[first] == first) ++first;
  for (int axis = first; axis < rank_of(back); ++axis) {
    columns.push_back(shape[axis]);
    order.push_back(back[axis] - first + 1);
  }
  const Extent run = Extent::of(shape, first, rank_of(shape));
  if (run.open > 0 || run.known == 0 || weights.shape[1] % run.known != 0) return false;
  return rewriter.try_rebuild(node, [&](Emitter& emitter) {
    Terms inputs = input_terms(emitter, node);
    inputs[0] = emitter.term(moved->node.input_id(0));
    if (flatten) {
      Terms operands = input_terms(emitter, *flatten);
      operands[0] = inputs[0];
      inputs[0] = repeat(*flatten, operands);
    }
    Tensor permuted = node.graph().tensors[stored];
    permuted.data =
        transpose_tensor(build::reshape(build::relabel(emitter.term(stored), {}), columns), order).tensor().data;
    permuted.annotations = {};
    inputs[1] = widen ? repeat(*widen, {emitter.constant(permuted)}) : emitter.constant(permuted);
    return repeat(node, inputs);
  });
}

/// shape(transpose(x)) -> gather(shape(x), order).
bool absorb_into_shape(Rewriter& rewriter, const NodeView& node) {
  const auto moved = Transposing::of(rewriter.producer(node.input_id(0), Op::TRANSPOSE));
  return moved && rewriter.try_rebuild(node, [&](Emitter& emitter) {
    return build::gather(repeat(node, {emitter.term(moved->node.input_id(0))}), emitter.ints(widened(moved->order)), 0);
  });
}

}  // namespace

bool merge_transposes(Rewriter& rewriter, const NodeView& node, const Scope& /*scope*/) {
  const auto last = Transposing::of(node);
  if (!last) return false;
  const auto first = Transposing::of(rewriter.producer(node.input_id(0), Op::TRANSPOSE));
  if (!first) return merge_across_reshape(rewriter, *last);
  const AxisOrder order = reordered(first->order, last->order);
  const TensorId x = first->node.input_id(0);
  if (std::ranges::is_sorted(order) && rewriter.replace(node, {x})) return true;
  const TensorId axes = rewriter.add_constant(make_constant(node.output().name + "/axes", {rank_of(order)}, order));
  return rewriter.become(node, Op::TRANSPOSE, {x, axes});
}

bool forward_transpose(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  if (!has_trait(node, kElementwise) || node.output().quantization.scales.size() > 1) return false;
  const std::vector<TensorId>& inputs = node.node().inputs;
  const auto is_computed = [&](TensorId id) { return !is_plain_constant(node.graph().tensors[id]); };
  if (std::ranges::count_if(inputs, is_computed) != 1) return false;
  const auto moved = Transposing::of(rewriter.own_producer(*std::ranges::find_if(inputs, is_computed), Op::TRANSPOSE));
  if (!moved || bit_width(node.output().type) > bit_width(moved->node.output().type) ||
      sure_shape(moved->node.output()) != sure_shape(node.output()))
    return false;
  // The place for one that changes the layout of an input is next to that input.
  if (!scope.names(Op::TRANSPOSE) && !rewriter.producer(moved->node.input_id(0))) return false;
  return rewriter.try_rebuild(node, [&](Emitter& emitter) {
    Terms operands = input_terms(emitter, node);
    for (Term& operand : operands) {
      operand = operand.is_constant() ? transpose_operand(operand, inverse_of(moved->order))
                                      : emitter.term(moved->node.input_id(0));
    }
    return transpose_tensor(repeat(node, operands), moved->order);
  });
}

bool absorb_transpose(Rewriter& rewriter, const NodeView& node, const Scope& /*scope*/) {
  if (node.op() == Op::BATCH_MATMUL) return absorb_into_matmul(rewriter, node);
  if (node.op() == Op::FULLY_CONNECTED) return absorb_into_weights(rewriter, node);
  return node.op() == Op::SHAPE && absorb_into_shape(rewriter, node);
}

bool gather_shuffle(Rewriter& rewriter, const NodeView& node, const Scope& /*scope*/) {
  if (node.op() != Op::RESHAPE || !keeps_encoding(node)) return false;
  const auto swap = Transposing::of(rewriter.own_producer(node.input_id(0), Op::TRANSPOSE));
  const auto split = swap ? rewriter.own_producer(swap->node.input_id(0), Op::RESHAPE) : std::nullopt;
  if (!split || !keeps_encoding(*split) || !keeps_encoding(swap->node)) return false;
  const Shape whole = sure_shape(node.output());
  const Shape parts = sure_shape(split->output());
  if (whole.size() != 4 || whole != sure_shape(split->input(0)) || !is_statable(whole) || !swaps_axes(swap->order, 1) ||
      parts[0] != whole[0] || Extent::of(parts) != Extent::of(whole) || whole[1] <= 0 ||
      Extent::of(parts, 1, 3) != Extent{whole[1]})
    return false;
  Ints channels;
  for (int channel = 0; channel < whole[1]; ++channel)
    channels.push_back(channel % parts[1] * parts[2] + channel / parts[1]);
  return rewriter.try_rebuild(node, [&](Emitter& emitter) {
    return build::gather(emitter.term(split->input_id(0)), emitter.ints(channels), 1);
  });
}

}  // namespace hone
