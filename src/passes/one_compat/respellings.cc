// Rewrites that some accelerators need, and that gain nothing elsewhere. Only ONE's options ask for them.

#include "ops/layout/view.h"
#include "ops/recurrent/lstm.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/circle_keys.h"
#include "passes/engine/rules.h"
#include "passes/lowering.h"
#include "passes/rules/match.h"

namespace hone {
namespace {

using namespace build;  // NOLINT(*-using-namespace): the file is formulas.

Term softmax_in_steps(const NodeView& node, const Term& x) {
  const float beta = node.option(opt::beta);
  const Term lowered = x - reduce(Op::REDUCE_MAX, x, {-1}, true);
  const Term powers = unary(Op::EXP, beta == 1 ? lowered : lowered * beta);
  return powers / reduce(Op::SUM, powers, {-1}, true);
}

Term matmul_for_layer(const NodeView& node, const Terms& in) {
  const Term rows =
      node.option(opt::keep_num_dims) && in[0].rank() > 1 ? in[0] : with_shape(in[0], {-1, in[1].size(1)});
  const Term y = in[0].emitter().apply(Op::BATCH_MATMUL, {rows, in[1]}, Options().set(opt::adjoint_right, true));
  return with_shape(activate(node.has_input(2) ? y + in[2] : y, node.option(opt::activation)),
                    sure_shape(node.output()));
}

/// Whether `part` is that half of each row of `whole`.
bool is_half_of(const Rewriter& rewriter, TensorId part, TensorId whole, int half) {
  const std::optional<NodeView> node = rewriter.producer(part);
  if (!node || !is_one_of(node->op(), {Op::SLICE, Op::STRIDED_SLICE, Op::SPLIT, Op::SPLIT_V})) return false;
  const std::vector<Tensor>& tensors = node->graph().tensors;
  const auto is_settled = [&](TensorId id) { return id == whole || tensors[id].is_constant(); };
  if (!tensors[whole].has_fixed_shape() || !std::ranges::all_of(node->node().inputs, is_settled)) return false;
  View wanted = View::dense(tensors[whole].shape);
  wanted.sizes.back() /= 2;
  const std::optional<ViewOf> found = output_view(*node, part);
  return found && found->source == whole && tensors[part].shape == wanted.sizes &&
         found->view.from.offset == half * wanted.sizes.back() && found->view.merged().sizes == wanted.merged().sizes &&
         found->view.merged().from.strides == wanted.merged().from.strides;
}

/// Whether `turned` is concat(-x2, x1), of the halves of `x`.
bool is_turned(const Rewriter& rewriter, TensorId turned, TensorId x) {
  const std::optional<NodeView> join = rewriter.producer(turned, Op::CONCATENATION);
  const std::vector<Tensor>& tensors = rewriter.graph().tensors;
  if (!join || join->input_count() != 2 || tensors[turned].shape != tensors[x].shape) return false;
  const std::optional<NodeView> negation = rewriter.producer(join->input_id(0));
  if (!negation || has_activation(*negation)) return false;
  const std::optional<WithConstant> product = negation->op() == Op::MUL ? WithConstant::of(*negation) : std::nullopt;
  if (product ? uniform_value(tensors[product->constant]) != -1 : negation->op() != Op::NEG) return false;
  return is_half_of(rewriter, product ? product->x : negation->input_id(0), x, 1) &&
         is_half_of(rewriter, join->input_id(1), x, 0);
}

/// One step of an LSTM, from the new row and the old output and cell to the new ones.
void lstm_step(const NodeView& node, const Terms& in, const Term& row, Term& output, Term& cell) {
  const LstmOperands at;
  const auto operand = [&](int index) { return node.has_input(index) ? in[index] : Term(); };
  const auto clip = [](const Term& x, float limit) { return limit > 0 ? clamp(x, -limit, limit) : x; };
  const auto gate = [&](int index) {
    const Term norm = operand(at.norm(index));
    const Term& recurrent = in[at.recurrent(index)];
    Term sum = dense(row, in[at.weights(index)], norm ? Term() : in[at.bias(index)]) +
               (recurrent.rank() == 1 ? output * recurrent : dense(output, recurrent));
    if (const Term peephole = operand(at.peephole(index))) sum = sum + cell * peephole;
    if (norm) sum = normalize(sum, {-1}, true, 1e-8F, norm, in[at.bias(index)]);
    return index == kCellGate ? activate(sum, node.option(opt::inner_activation)) : unary(Op::LOGISTIC, sum);
  };
  const Term keep = gate(kForgetGate);
  const Term admit = at.first_gate(node) == kInputGate ? gate(kInputGate) : 1 - keep;
  cell = clip(keep * cell + admit * gate(kCellGate), node.option(opt::cell_clip));
  output = gate(kOutputGate) * activate(cell, node.option(opt::inner_activation));
  if (const Term projection = operand(at.projection()))
    output = clip(dense(output, projection, operand(at.projection_bias())), node.option(opt::projection_clip));
}

}  // namespace

bool decompose(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  if (!scope.names(node.op()) || !is_float32(node.output())) return false;
  if (node.op() == Op::SUB && (!is_float_constant(node.input(1)) || node.input(0).is_constant())) return false;
  if (node.op() == Op::FULLY_CONNECTED && (node.input(1).is_constant() || !is_float32(node.input(1)) ||
                                           rewriter.producer(node.input_id(1), Op::DEQUANTIZE)))
    return false;
  return rewriter.try_rebuild(node, [&](Emitter& emitter) {
    const Terms in = input_terms(emitter, node);
    if (node.op() == Op::HARD_SWISH) return in[0] * (unary(Op::RELU6, in[0] + 3) * (1.0 / 6));
    if (node.op() == Op::SOFTMAX) return softmax_in_steps(node, in[0]);
    if (node.op() == Op::SUB) return emitter.apply(Op::ADD, {in[0], -in[1]}, same_activation(node));
    return matmul_for_layer(node, in);
  });
}

bool use_depthwise(Rewriter& rewriter, const NodeView& node, const Scope& /*scope*/) {
  const std::optional<ChannelAffine> affine = ChannelAffine::of(rewriter, node);
  return affine && rewriter.try_rebuild(node, [&](Emitter& emitter) {
    const auto channels = static_cast<std::int32_t>(affine->scales.size());
    Options options = same_activation(node);
    options.set(opt::stride_h, 1)
        .set(opt::stride_w, 1)
        .set(opt::depth_multiplier, 1)
        .set(opt::padding, Padding::kValid);
    return emitter.apply(Op::DEPTHWISE_CONV_2D,
                         {emitter.term(affine->x), emitter.constant({1, 1, 1, channels}, affine->scales),
                          emitter.constant({channels}, affine->shifts)},
                         options);
  });
}

bool expand_constant(Rewriter& rewriter, const NodeView& node, const Scope& /*scope*/) {
  const auto operands =
      is_one_of(node.op(), {Op::ADD, Op::SUB, Op::MUL, Op::DIV}) ? WithConstant::of(node) : std::nullopt;
  if (!operands || !node.output().has_fixed_shape()) return false;
  const Tensor& constant = node.graph().tensors[operands->constant];
  const Shape shape = node.output().shape;
  if (constant.shape == shape) return false;
  std::vector<float> values(node.output().elements());
  BlockCopy(constant.type, shape, {broadcast_strides(constant.shape, rank_of(shape))}, {dense_strides(shape)})(
      constant.data.data(), values.data());
  const TensorId whole = rewriter.add_constant(make_constant(constant.name + "/expanded", shape, std::move(values)));
  rewriter.set_input(node, operands->constant_is_first ? 0 : 1, whole);
  return true;
}

bool shuffle_weights(Rewriter& rewriter, const NodeView& node, const Scope& /*scope*/) {
  if (node.op() != Op::FULLY_CONNECTED || node.option(opt::weights_format) != 0 || !is_float_constant(node.input(1)))
    return false;
  // The writer does it, where the weights and the format allow.
  rewriter.edit(node).options.set(opt::weights_format, kShuffledFloats);
  return true;
}

bool fuse_rope(Rewriter& rewriter, const NodeView& node, const Scope& /*scope*/) {
  if (node.op() != Op::ADD || !is_float32(node.output()) || has_activation(node)) return false;
  for (int sides = 0; sides < 8; ++sides) {
    const std::optional<NodeView> straight = rewriter.own_producer(node.input_id(sides / 4), Op::MUL);
    const std::optional<NodeView> across = rewriter.own_producer(node.input_id(1 - sides / 4), Op::MUL);
    if (!straight || !across || has_activation(*straight) || has_activation(*across)) return false;
    const int data = sides / 2 % 2;
    const int turned = sides % 2;
    const Tensor& x = straight->input(data);
    const auto is_table = [&](const Tensor& table) {
      return fits_into(table, x) && !table.shape.empty() && table.shape.back() == x.shape.back();
    };
    if (is_turned(rewriter, across->input_id(turned), straight->input_id(data)) &&
        is_table(straight->input(1 - data)) && is_table(across->input(1 - turned)) &&
        fits_rope_of_one(x, across->input(1 - turned), straight->input(1 - data)))
      return rewriter.become(node, Op::ROPE,
                             {straight->input_id(data), across->input_id(1 - turned), straight->input_id(1 - data)});
  }
  return false;
}

int unroll_lstm(Graph& graph, std::span<const TensorId> kept, const Scope& /*scope*/) {
  Rewriter rewriter(graph, kept);
  return rewriter.sweep_all([&](const NodeView& node) {
    if (node.op() != Op::UNIDIRECTIONAL_SEQUENCE_LSTM || find_variant(node) == nullptr || !is_float32(node.output()))
      return false;
    const int time = node.option(opt::time_major) ? 0 : 1;
    return rewriter.try_rebuild(node, [&](Emitter& emitter) {
      const Terms in = input_terms(emitter, node);
      const auto zeros = [&](std::int32_t size) {
        return fill(concat({shape_vector(in[0], 1 - time, 2 - time), emitter.ints({size})}, 0), emitter.scalar(0));
      };
      Term output = zeros(LstmOperands().results(node));
      Term cell = zeros(LstmOperands().cells(node));
      Terms outputs;
      for (const Term& row : unstack(in[0], time)) {
        lstm_step(node, in, row, output, cell);
        outputs.push_back(output);
      }
      return stack(outputs, time);
    });
  });
}

}  // namespace hone
