// Rules that take the arithmetic around a float convolution or fully connected layer into its weights and bias.

#include <cmath>

#include "ops/reference/activation.h"
#include "ops/reference/matrix_product.h"
#include "passes/engine/rules.h"
#include "passes/rules/match.h"

namespace hone {
namespace {

using Floats = std::vector<float>;

bool all_finite(const Floats& values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

/// A layer of floats whose bias, if it has one, is a constant.
struct Layer {
  NodeView node;
  LinearLayout layout;

  static std::optional<Layer> of(const std::optional<NodeView>& node, const Scope& scope) {
    if (!node || !scope.covers(node->op()) || !is_float32(node->output())) return std::nullopt;
    const std::optional<LinearLayout>& layout = find_operator(node->node())->linear;
    if (!layout || !node->input(layout->weights).has_fixed_shape()) return std::nullopt;
    if (node->has_input(layout->bias) && !is_float_constant(node->input(layout->bias))) return std::nullopt;
    return Layer{*node, *layout};
  }

  const Tensor& weights() const { return node.input(layout.weights); }
  int channels() const { return weights().shape[layout.channel_axis]; }

  Floats bias() const {
    if (!node.has_input(layout.bias)) return Floats(channels());
    const std::span values = node.input(layout.bias).data.as<float>();
    return {values.begin(), values.begin() + channels()};
  }

  /// A copy of shared weights makes the file larger.
  bool may_change_weights(const Rewriter& rewriter, const Scope& scope) const {
    return is_float_constant(weights()) &&
           (!rewriter.is_shared(node.input_id(layout.weights)) || scope.names(node.op()));
  }

  Floats scaled_weights(int axis, const Floats& factors) const {
    const std::span values = weights().data.as<float>();
    const auto run = static_cast<std::size_t>(element_count(weights().shape, axis + 1, rank_of(weights().shape)));
    Floats scaled(weights().elements());
    for (std::size_t start = 0; start < scaled.size();) {
      for (const float factor : factors) {
        for (const std::size_t end = start + run; start < end; ++start) scaled[start] = values[start] * factor;
      }
    }
    return scaled;
  }

  /// An empty list leaves that operand as it is. Declines unless all values are finite.
  bool set(Rewriter& rewriter, const std::string& name, Floats new_weights, Floats new_bias) const {
    if (!all_finite(new_weights) || !all_finite(new_bias)) return false;
    if (!new_weights.empty()) {
      Tensor changed = make_constant(name + "/weights", weights().shape, std::move(new_weights));
      rewriter.set_input(node, layout.weights, rewriter.add_constant(std::move(changed)));
    }
    if (!new_bias.empty()) {
      Tensor changed = make_constant(name + "/bias", {channels()}, std::move(new_bias));
      rewriter.set_input(node, layout.bias, rewriter.add_constant(std::move(changed)));
    }
    return true;
  }
};

/// layer(x) * factors + offsets, where `node` does that arithmetic with one constant for each channel.
bool fold_into_layer(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  const std::optional<WithConstant> operands = WithConstant::of(node);
  if ((!operands && node.op() != Op::NEG) || !is_clamp(node.option(opt::activation))) return false;
  const auto layer = Layer::of(rewriter.own_producer(operands ? operands->x : node.input_id(0)), scope);
  if (!layer || has_activation(layer->node) || (node.op() == Op::DIV && operands->constant_is_first)) return false;
  const Floats constant = operands ? values_by_channel(node.graph().tensors[operands->constant],
                                                       rank_of(layer->node.output().shape), layer->channels())
                                   : Floats(layer->channels(), -1);
  const bool shifts = node.op() == Op::ADD || node.op() == Op::SUB;
  const bool negates = node.op() == Op::SUB && operands->constant_is_first;
  const bool scales = !shifts || negates;
  if (constant.empty() || (scales && !layer->may_change_weights(rewriter, scope))) return false;

  Floats factors(constant.size(), negates ? -1 : 1);
  Floats bias = layer->bias();
  for (std::size_t channel = 0; channel < bias.size(); ++channel) {
    if (!shifts) factors[channel] = node.op() == Op::DIV ? 1 / constant[channel] : constant[channel];
    bias[channel] *= factors[channel];
    if (shifts) bias[channel] += node.op() == Op::SUB && !negates ? -constant[channel] : constant[channel];
  }
  if (!shifts && !layer->node.has_input(layer->layout.bias)) bias.clear();
  if (!layer->set(rewriter, std::string(node.output().name),
                  scales ? layer->scaled_weights(layer->layout.channel_axis, factors) : Floats(), std::move(bias)))
    return false;
  rewriter.edit(layer->node).options.set(opt::activation, node.option(opt::activation));
  rewriter.absorb(layer->node, node);
  return true;
}

/// `op` with a constant for each input channel, before a CONV_2D or FULLY_CONNECTED whose weights may change.
struct Prelude {
  NodeView node;
  TensorId x;
  Floats constant;

  static std::optional<Prelude> of(const Rewriter& rewriter, const Layer& layer, TensorId result, Op op) {
    const std::optional<NodeView> node = rewriter.own_producer(result, op);
    const std::optional<WithConstant> operands = node ? WithConstant::of(*node) : std::nullopt;
    if (!operands || !is_one_of(layer.node.op(), {Op::CONV_2D, Op::FULLY_CONNECTED}) ||
        !is_float_constant(layer.weights()))
      return std::nullopt;
    const Shape shape = sure_shape(node->graph().tensors[operands->x]);
    const Tensor& constant = node->graph().tensors[operands->constant];
    const std::int32_t depth = layer.weights().shape.back();
    if (shape.empty() || (shape.back() != depth && constant.elements() != 1)) return std::nullopt;
    Floats values = values_by_channel(constant, rank_of(shape), depth);
    return values.empty() ? std::nullopt : std::optional(Prelude{*node, operands->x, std::move(values)});
  }
};

bool are_siblings(const Layer& a, const Layer& b) {
  return a.node.input_id(0) == b.node.input_id(0) && a.weights().shape == b.weights().shape &&
         is_float_constant(a.weights()) && is_float_constant(b.weights()) && !has_activation(a.node) &&
         !has_activation(b.node) && a.node.option(opt::keep_num_dims) == b.node.option(opt::keep_num_dims);
}

bool is_multiple(std::span<const float> values, std::span<const float> of, double factor) {
  return std::ranges::equal(values, of,
                            [&](float a, float b) { return std::abs(a - b * factor) <= 1e-5 * std::abs(b); });
}

}  // namespace

bool fold_scale(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  return is_one_of(node.op(), {Op::MUL, Op::DIV, Op::NEG}) && fold_into_layer(rewriter, node, scope);
}

bool fold_shift(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  return is_one_of(node.op(), {Op::ADD, Op::SUB}) && fold_into_layer(rewriter, node, scope);
}

bool fold_input_scale(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  const std::optional<Layer> layer = Layer::of(node, scope);
  const auto scale = layer ? Prelude::of(rewriter, *layer, node.input_id(0), Op::MUL) : std::nullopt;
  if (!scale || has_activation(scale->node)) return false;
  Floats weights = layer->scaled_weights(rank_of(layer->weights().shape) - 1, scale->constant);
  if (!layer->set(rewriter, std::string(node.output().name), std::move(weights), {})) return false;
  rewriter.set_input(node, 0, scale->x);
  return true;
}

bool fold_input_shift(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  const auto layer = node.op() == Op::FULLY_CONNECTED ? Layer::of(node, scope) : std::nullopt;
  const auto shift = layer ? Prelude::of(rewriter, *layer, node.input_id(0), Op::ADD) : std::nullopt;
  if (!shift || has_activation(shift->node)) return false;
  Floats bias = layer->bias();
  const float* row = layer->weights().data.as<float>().data();
  for (float& value : bias) {
    value = static_cast<float>(std::inner_product(shift->constant.begin(), shift->constant.end(), row, double{value}));
    row += shift->constant.size();
  }
  if (!layer->set(rewriter, std::string(node.output().name), {}, std::move(bias))) return false;
  rewriter.set_input(node, 0, shift->x);
  return true;
}

bool fold_preactivation(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  const auto layer = node.op() == Op::CONV_2D ? Layer::of(node, scope) : std::nullopt;
  if (!layer) return false;
  const std::optional<NodeView> relu = rewriter.own_producer(node.input_id(0), Op::RELU);
  const auto shift = Prelude::of(rewriter, *layer, (relu ? *relu : node).input_id(0), Op::ADD);
  const auto scale = shift ? Prelude::of(rewriter, *layer, shift->x, Op::MUL) : std::nullopt;
  if (!scale || has_activation(scale->node) ||
      shift->node.option(opt::activation) != (relu ? Activation::kNone : Activation::kRelu) ||
      std::ranges::any_of(scale->constant, [](float gamma) { return !(gamma > 0); }) ||
      sure_shape(node.input(0)).back() != std::ssize(scale->constant))
    return false;
  Floats offsets = shift->constant;
  std::ranges::transform(offsets, scale->constant, offsets.begin(), std::divides());
  const Floats weights = layer->scaled_weights(3, scale->constant);
  return all_finite(offsets) && all_finite(weights) && rewriter.try_rebuild(node, [&](Emitter& emitter) {
    Terms inputs = input_terms(emitter, node);
    inputs[1] = emitter.constant(inputs[1].shape(), weights);
    inputs[0] = emitter.apply(Op::ADD, {emitter.term(scale->x), emitter.constant({inputs[0].size(3)}, offsets)},
                              Options().set(opt::activation, Activation::kRelu));
    return repeat(node, inputs);
  });
}

bool use_fully_connected(Rewriter& rewriter, const NodeView& node, const Scope& /*scope*/) {
  if (node.op() != Op::BATCH_MATMUL || node.option(opt::adjoint_left) || !is_float_constant(node.input(1)))
    return false;
  const Shape shape = node.input(1).shape;
  const int rank = rank_of(shape);
  if (rank > rank_of(node.input(0).shape) || element_count(shape, 0, rank - 2) != 1 || element_count(shape) == 0)
    return false;
  return rewriter.try_rebuild(node, [&](Emitter& emitter) {
    const Term matrix = build::reshape(emitter.term(node.input_id(1)), Shape(shape.end() - 2, shape.end()));
    return build::dense(emitter.term(node.input_id(0)),
                        node.option(opt::adjoint_right) ? matrix : build::transpose(matrix, {1, 0}));
  });
}

bool look_up_rows(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  const auto layer = node.op() == Op::FULLY_CONNECTED ? Layer::of(node, scope) : std::nullopt;
  const auto hot = layer ? rewriter.own_producer(node.input_id(0), Op::CAST) : std::nullopt;
  const auto test = hot ? rewriter.own_producer(hot->input_id(0), Op::EQUAL) : std::nullopt;
  if (!test || !layer->may_change_weights(rewriter, scope) || test->input(0).type != DataType::kInt32) return false;
  const int side = test->input(0).is_constant() ? 1 : 0;
  const Tensor& classes = test->input(1 - side);
  const Shape shape = sure_shape(test->input(side));
  const std::int32_t count = layer->weights().shape[1];
  if (shape.size() < 2 || shape.back() != 1 || shape.size() != node.output().shape.size() || !classes.is_constant() ||
      classes.shape.empty() || classes.shape.back() != count || classes.shape.size() > shape.size() ||
      test->constant_ints(1 - side) != build::count_from(0, count) ||
      (shape.size() > 2 && !node.option(opt::keep_num_dims)))
    return false;
  return rewriter.try_rebuild(node, [&](Emitter& emitter) {
    const Terms in = input_terms(emitter, node);
    // The first and the last row are for indices that are out of range, which match no class.
    const Term rows = build::pad(build::transpose(in[1], {1, 0}), 0, 1, 1);
    const Term table = activate(node.has_input(2) ? rows + in[2] : rows, node.option(opt::activation));
    const Term indices = build::squeeze(emitter.term(test->input_id(side)), {-1});
    return build::gather(table, build::clamp(indices, -1, count) + 1, 0);
  });
}

bool merge_layers(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  if (node.op() != Op::ADD) return false;
  const auto a = Layer::of(rewriter.own_producer(node.input_id(0), Op::FULLY_CONNECTED), scope);
  const auto b = a ? Layer::of(rewriter.own_producer(node.input_id(1), Op::FULLY_CONNECTED), scope) : std::nullopt;
  if (!b || !are_siblings(*a, *b) || !a->may_change_weights(rewriter, scope)) return false;
  Floats weights(a->weights().elements());
  std::ranges::transform(a->weights().data.as<float>().first(weights.size()), b->weights().data.as<float>(),
                         weights.begin(), std::plus());
  Floats bias = a->bias();
  std::ranges::transform(bias, b->bias(), bias.begin(), std::plus());
  if (!a->set(rewriter, std::string(node.output().name), std::move(weights), std::move(bias))) return false;
  rewriter.edit(a->node).options.set(opt::activation, node.option(opt::activation));
  rewriter.absorb(a->node, node);
  return true;
}

bool share_gelu_layer(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  if (node.op() != Op::MUL) return false;
  for (const int side : {0, 1}) {
    const std::optional<NodeView> gate = rewriter.own_producer(node.input_id(side), Op::ADD);
    const std::optional<WithConstant> sum = gate && !has_activation(*gate) ? WithConstant::of(*gate) : std::nullopt;
    const std::optional<NodeView> erf = sum ? rewriter.own_producer(sum->x, Op::CUSTOM) : std::nullopt;
    if (!erf || erf->node().custom_name != kErf || uniform_value(node.graph().tensors[sum->constant]) != 1 ||
        !fits_into(node.graph().tensors[sum->constant], erf->output()))
      continue;
    const auto value = Layer::of(rewriter.producer(node.input_id(1 - side), Op::FULLY_CONNECTED), scope);
    const auto scaled = Layer::of(rewriter.own_producer(erf->input_id(0), Op::FULLY_CONNECTED), scope);
    const double factor = std::sqrt(0.5);
    if (!value || !scaled || !are_siblings(*value, *scaled) || !is_multiple(scaled->bias(), value->bias(), factor) ||
        !is_multiple(scaled->weights().data.as<float>(), value->weights().data.as<float>(), factor))
      continue;
    return rewriter.try_rebuild(node, [&](Emitter& emitter) {
      return activate(build::unary(Op::GELU, emitter.term(value->node.output_id())) * 2, node.option(opt::activation));
    });
  }
  return false;
}

}  // namespace hone
