// Rules for elementwise arithmetic, clamps and reductions. Only those that keep every bit touch integers.

#include <cmath>
#include <limits>

#include "ops/reference/elementwise.h"
#include "ops/reference/reduction.h"
#include "passes/engine/rules.h"
#include "passes/rules/match.h"

namespace hone {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
/// Adding a larger shift to another could lose the low bits of x in another way, as (x + 1e8) - 1e8 does on purpose.
constexpr float kLargestMergedShift = 256;

bool all_values(const Term& constant, bool (*test)(float)) {
  return constant.is_constant() && std::ranges::all_of(constant.tensor().data.as<float>(), test);
}

bool is_ordinary(float value) { return value == 0 || std::isnormal(value); }

/// The input of a node that is x * scale + shift with constants; kNoTensor for any other node.
TensorId affine_input(const NodeView& node) {
  if (node.op() == Op::NEG) return is_float32(node.output()) ? node.input_id(0) : kNoTensor;
  if (!is_one_of(node.op(), {Op::ADD, Op::SUB, Op::MUL, Op::DIV})) return kNoTensor;
  const std::optional<WithConstant> operands = WithConstant::of(node);
  return operands && !(node.op() == Op::DIV && operands->constant_is_first) ? operands->x : kNoTensor;
}

/// Either may be absent.
struct Affine {
  Term scale;
  Term shift;

  /// Follows it with a node for which affine_input() holds. Returns whether the result is as accurate.
  bool then(Emitter& emitter, const NodeView& node) {
    const std::optional<WithConstant> operands = WithConstant::of(node);
    const Term constant = operands ? emitter.term(operands->constant) : emitter.scalar(-1);
    if (node.op() != Op::ADD && node.op() != Op::SUB) {
      multiply(node.op() == Op::DIV ? Op::DIV : Op::MUL, constant);
      return true;
    }
    if (operands->constant_is_first && node.op() == Op::SUB) multiply(Op::MUL, emitter.scalar(-1));
    const Term added = node.op() == Op::SUB && !operands->constant_is_first ? -constant : constant;
    const bool is_small =
        !shift || all_values(shift, [](float value) { return std::abs(value) <= kLargestMergedShift; });
    shift = shift ? shift + added : added;
    return is_small;
  }

  void multiply(Op op, const Term& factor) {
    scale = build::binary(op, scale ? scale : factor.emitter().scalar(1), factor);
    if (shift) shift = build::binary(op, shift, factor);
  }
};

/// The bounds of a float node that only clamps, and its input.
std::optional<std::pair<Bounds<float>, TensorId>> as_clamp(const NodeView& node) {
  if (!is_float32(node.output())) return std::nullopt;
  if (node.op() == Op::RELU_0_TO_1 || activation_of(node.op()) != Activation::kNone)
    return {{relu_bounds(node), node.input_id(0)}};
  const auto operands = is_one_of(node.op(), {Op::MAXIMUM, Op::MINIMUM}) ? WithConstant::of(node) : std::nullopt;
  if (!operands) return std::nullopt;
  const Tensor& constant = node.graph().tensors[operands->constant];
  const std::optional<float> limit = uniform_value(constant);
  if (!limit || !fits_into(constant, node.graph().tensors[operands->x])) return std::nullopt;
  return {
      {node.op() == Op::MAXIMUM ? Bounds<float>{*limit, kInfinity} : Bounds<float>{-kInfinity, *limit}, operands->x}};
}

std::optional<Op> relu_for(Bounds<float> bounds) {
  if (bounds.low == -1 && bounds.high == 1) return Op::RELU_N1_TO_1;
  if (bounds.low != 0) return std::nullopt;
  if (bounds.high == 1) return Op::RELU_0_TO_1;
  if (bounds.high == 6) return Op::RELU6;
  return bounds.high >= std::numeric_limits<float>::max() ? std::optional(Op::RELU) : std::nullopt;
}

bool can_clamp(const NodeView& node) {
  // CONCATENATION has the option, but no runtime applies it.
  return node.op() != Op::CONCATENATION && find_operator(node.node())->has_option(opt::activation.name) &&
         is_clamp(node.option(opt::activation));
}

bool lies_within(Activation inner, Activation outer) {
  return float_bounds(inner).low >= float_bounds(outer).low && float_bounds(inner).high <= float_bounds(outer).high;
}

/// The input of a BROADCAST_TO, or of a TILE that repeats only axes of size 1.
std::optional<NodeView> broadcast_before(const Rewriter& rewriter, TensorId tensor) {
  if (const std::optional<NodeView> node = rewriter.producer(tensor, Op::BROADCAST_TO))
    return node->output().has_fixed_shape() ? node : std::nullopt;
  const std::optional<NodeView> tile = rewriter.producer(tensor, Op::TILE);
  const auto only_repeats = [](std::int32_t size, std::int64_t times) { return size == 1 || times == 1; };
  return tile && tile->input(1).is_constant() &&
                 std::ranges::equal(sure_shape(tile->input(0)), tile->constant_ints(1), only_repeats)
             ? tile
             : std::nullopt;
}

/// Whether `result` is that reduction of the last axis of `x`, which stays with size 1.
bool is_row_reduction(const Rewriter& rewriter, TensorId result, Op op, TensorId x) {
  const std::optional<NodeView> node = rewriter.own_producer(result, op);
  if (!node || node->input_id(0) != x || !node->option(opt::keep_dims) || !node->input(1).is_constant()) return false;
  const Ints axes = node->constant_ints(1);
  return axes == Ints{-1} || axes == Ints{rank_of(node->input(0).shape) - 1};
}

}  // namespace

bool fuse_softmax(Rewriter& rewriter, const NodeView& node, const Scope& /*scope*/) {
  if (node.op() != Op::DIV || !is_float32(node.output()) || has_activation(node)) return false;
  const std::optional<NodeView> powers = rewriter.producer(node.input_id(0), Op::EXP);
  if (!powers || rewriter.reads(node.input_id(0)) != 2 ||
      !is_row_reduction(rewriter, node.input_id(1), Op::SUM, node.input_id(0)))
    return false;
  const std::optional<NodeView> lowered = rewriter.producer(powers->input_id(0), Op::SUB);
  return lowered && !has_activation(*lowered) &&
         is_row_reduction(rewriter, lowered->input_id(1), Op::REDUCE_MAX, lowered->input_id(0)) &&
         rewriter.become(node, Op::SOFTMAX, {lowered->input_id(0)}, Options().set(opt::beta, 1));
}

bool merge_affine(Rewriter& rewriter, const NodeView& node, const Scope& /*scope*/) {
  TensorId x = affine_input(node);
  if (x == kNoTensor || rewriter.is_rounded(node.output_id())) return false;
  std::vector<NodeView> chain = {node};
  std::int64_t largest = 1;
  bool scales = false;
  bool shifts = false;
  // Earlier nodes have had their turn, so no chain is longer than three.
  while (true) {
    const NodeView& step = chain.back();
    const std::optional<WithConstant> operands = WithConstant::of(step);
    const bool adds = step.op() == Op::ADD || step.op() == Op::SUB;
    shifts = shifts || adds;
    scales = scales || !adds || (step.op() == Op::SUB && operands->constant_is_first);
    if (operands) largest = std::max(largest, node.graph().tensors[operands->constant].elements());
    if (std::ssize(chain) > (scales && shifts ? 2 : 1)) break;
    const std::optional<NodeView> inner = rewriter.own_producer(x);
    x = inner && !has_activation(*inner) ? affine_input(*inner) : kNoTensor;
    if (x == kNoTensor) return false;
    chain.push_back(*inner);
  }
  return rewriter.try_rebuild(node, [&](Emitter& emitter) {
    Affine sum;
    if (!std::all_of(chain.rbegin(), chain.rend(), [&](const NodeView& step) { return sum.then(emitter, step); }))
      return Term();
    for (const Term& constant : {sum.scale, sum.shift}) {
      if (constant && (!all_values(constant, is_ordinary) || constant.tensor().elements() > largest)) return Term();
    }
    const Options last = same_activation(node);
    if (!sum.shift) return emitter.apply(Op::MUL, {emitter.term(x), sum.scale}, last);
    return emitter.apply(Op::ADD, {sum.scale ? emitter.term(x) * sum.scale : emitter.term(x), sum.shift}, last);
  });
}

bool merge_quotient(Rewriter& rewriter, const NodeView& node, const Scope& /*scope*/) {
  const auto outer = is_one_of(node.op(), {Op::MUL, Op::DIV}) ? WithConstant::of(node) : std::nullopt;
  if (!outer || (node.op() == Op::DIV && !outer->constant_is_first) || rewriter.is_rounded(node.output_id()))
    return false;
  const std::optional<NodeView> first = rewriter.own_producer(outer->x, node.op() == Op::MUL ? Op::DIV : Op::MUL);
  const auto inner = first && !has_activation(*first) ? WithConstant::of(*first) : std::nullopt;
  if (!inner || (first->op() == Op::DIV && !inner->constant_is_first)) return false;
  const std::vector<Tensor>& tensors = node.graph().tensors;
  if (!fits_into(tensors[inner->constant], tensors[outer->constant]) &&
      !fits_into(tensors[outer->constant], tensors[inner->constant]))
    return false;
  return rewriter.try_rebuild(node, [&](Emitter& emitter) {
    const Term top = build::binary(node.op(), emitter.term(outer->constant), emitter.term(inner->constant));
    const Options options = same_activation(node);
    return all_values(top, is_ordinary) ? emitter.apply(Op::DIV, {top, emitter.term(inner->x)}, options) : Term();
  });
}

bool fuse_roots(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  if (!is_one_of(node.op(), {Op::POW, Op::DIV}) || !is_float32(node.output())) return false;
  if (node.op() == Op::POW) {
    const std::optional<float> exponent = uniform_value(node.input(1));
    if (!scope.covers(Op::POW) || !fits_into(node.input(1), node.input(0))) return false;
    for (const auto& [power, op] : {std::pair(2.0F, Op::SQUARE), {0.5F, Op::SQRT}, {-0.5F, Op::RSQRT}}) {
      if (exponent == power) return rewriter.become(node, op, {node.input_id(0)});
    }
    return false;
  }
  const std::optional<NodeView> root = rewriter.own_producer(node.input_id(1), Op::SQRT);
  if (!root) return false;
  const bool is_inverse = uniform_value(node.input(0)) == 1 && fits_into(node.input(0), node.input(1));
  // A product is cheaper than a quotient, which pays where the root is broadcast.
  const bool pays = scope.everywhere && sure_shape(node.input(1)) != sure_shape(node.output()) &&
                    !rewriter.is_rounded(node.output_id());
  if (is_inverse ? !scope.covers(Op::RSQRT) && !scope.names(Op::DIV) : !pays && !scope.names(Op::DIV)) return false;
  return rewriter.try_rebuild(node, [&](Emitter& emitter) {
    const Term inverse = build::unary(Op::RSQRT, emitter.term(root->input_id(0)));
    const Activation activation = node.option(opt::activation);
    if (is_inverse) return activate(inverse, activation);
    return emitter.apply(Op::MUL, {emitter.term(node.input_id(0)), inverse},
                         Options().set(opt::activation, activation));
  });
}

bool fuse_clamps(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  const auto outer = as_clamp(node);
  if (!outer) return false;
  if (outer->first.low == -kInfinity && outer->first.high == kInfinity)
    return scope.everywhere && rewriter.replace(node, {outer->second});
  const auto become = [&](Bounds<float> before, TensorId x) {
    const std::optional<Op> op = relu_for({outer->first.clamp(before.low), outer->first.clamp(before.high)});
    return op && scope.covers(*op) && (*op != node.op() || x != outer->second) && rewriter.become(node, *op, {x});
  };
  const std::optional<NodeView> source = rewriter.producer(outer->second);
  const auto inner = source ? as_clamp(*source) : std::nullopt;
  if (inner && become(inner->first, inner->second)) return true;
  if (!is_one_of(node.op(), {Op::MAXIMUM, Op::MINIMUM})) return false;
  if (source && can_clamp(*source) && become(float_bounds(source->option(opt::activation)), outer->second)) return true;
  return become({-kInfinity, kInfinity}, outer->second);
}

bool fuse_activation(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  const Activation second = activation_of(node.op());
  // On integers it keeps every bit only if the ReLU does not rescale.
  if (second == Activation::kNone || !keeps_encoding(node)) return false;
  const std::optional<NodeView> source = rewriter.own_producer(node.input_id(0));
  if (!source || !scope.covers(source->op()) || !can_clamp(*source)) return false;
  const Activation first = source->option(opt::activation);
  if (!lies_within(first, second) && !lies_within(second, first)) return false;
  rewriter.edit(*source).options.set(opt::activation, lies_within(first, second) ? first : second);
  rewriter.absorb(*source, node);
  return true;
}

bool fold_broadcast(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  if (node.input_count() != 2 || !scope.covers(node.op()) || !has_trait(node, kElementwise)) return false;
  const int rank = rank_of(node.output().shape);
  // Runtimes broadcast only so many axes, and not the data of a PRELU.
  for (int side = node.op() == Op::PRELU ? 1 : 0; side < 2 && rank <= 4; ++side) {
    const std::optional<NodeView> widen = broadcast_before(rewriter, node.input_id(side));
    if (!widen || !keeps_encoding(*widen)) continue;
    const Shape narrow = raised(sure_shape(widen->input(0)), rank);
    const Shape wide = raised(sure_shape(widen->output()), rank);
    const Shape other = raised(sure_shape(node.input(1 - side)), rank);
    bool is_implied = std::max(rank_of(widen->input(0).shape), rank_of(node.input(1 - side).shape)) == rank;
    for (int axis = 0; axis < rank; ++axis) is_implied &= narrow[axis] == wide[axis] || other[axis] == wide[axis];
    if (!is_implied) continue;
    rewriter.set_input(node, side, widen->input_id(0));
    return true;
  }
  return false;
}

bool merge_reductions(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  if (!has_trait(node, kReduces) || !has_trait(node, kHomogeneous) || !scope.covers(node.op())) return false;
  const std::optional<NodeView> first = rewriter.own_producer(node.input_id(0), node.op());
  if (!first || !is_float32(node.output()) || !node.input(1).is_constant() || !first->input(1).is_constant())
    return false;
  const bool keeps = first->option(opt::keep_dims);
  const Shape result = sure_shape(node.output());
  if (keeps != node.option(opt::keep_dims) && !is_statable(result)) return false;
  const std::vector<bool> inner = reduced_axes(first->constant_ints(1), rank_of(first->input(0).shape));
  const std::vector<bool> outer = reduced_axes(node.constant_ints(1), rank_of(node.input(0).shape));
  Ints axes;
  for (int axis = 0, left = 0; axis < std::ssize(inner); ++axis) {
    if (inner[axis] || outer[left]) axes.push_back(axis);
    if (keeps || !inner[axis]) ++left;
  }
  return rewriter.try_rebuild(node, [&](Emitter& emitter) {
    const Term y = build::reduce(node.op(), emitter.term(first->input_id(0)), axes, keeps);
    return keeps == node.option(opt::keep_dims) ? y : build::reshape(y, result);
  });
}

}  // namespace hone
