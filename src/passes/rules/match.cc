#include "passes/rules/match.h"

#include "ops/reference/activation.h"

namespace hone {
namespace {

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

bool takes_all_of_open_axis(const NodeView& slice, int axis) {
  const Ints begins = slice.constant_ints(1);
  const Ints ends = slice.constant_ints(2);
  if (slice.op() == Op::SLICE) return begins[axis] == 0 && ends[axis] == -1;
  const auto is_set = [&](const OptionKey<std::int32_t>& mask) { return ((slice.option(mask) >> axis) & 1) != 0; };
  if (slice.option(opt::ellipsis_mask) != 0 || slice.option(opt::new_axis_mask) != 0) return false;
  return axis >= std::ssize(begins) ||
         (!is_set(opt::shrink_mask) && (is_set(opt::begin_mask) || begins[axis] == 0) &&
          (is_set(opt::end_mask) || ends[axis] >= largest_open_size(sure_shape(slice.input(0)))));
}

}  // namespace

bool is_plain_constant(const Tensor& tensor) {
  return tensor.is_constant() && !tensor.is_variable && !tensor.sparsity && !tensor.blocks &&
         bit_width(tensor.type) >= 8;
}

std::optional<float> uniform_value(const Tensor& tensor) {
  if (!is_float_constant(tensor) || tensor.elements() == 0) return std::nullopt;
  const std::span values = tensor.data.as<float>().first(tensor.elements());
  return std::ranges::all_of(values, [&](float value) { return value == values[0]; }) ? std::optional(values[0])
                                                                                      : std::nullopt;
}

bool all_ints_are(const NodeView& node, int input, std::int64_t value) {
  return node.input(input).is_constant() &&
         std::ranges::all_of(node.constant_ints(input), [&](std::int64_t entry) { return entry == value; });
}

bool fits_into(const Tensor& other, const Tensor& x) {
  const Shape whole = sure_shape(x);
  return std::ranges::equal(raised(sure_shape(other), rank_of(whole)), whole, [](std::int32_t size, std::int32_t own) {
    return size == 1 || (size == own && own != kUnknownSize);
  });
}

std::optional<WithConstant> WithConstant::of(const NodeView& node) {
  if (node.input_count() != 2 || !is_float32(node.output()) || !node.has_input(1)) return std::nullopt;
  const int constant = node.input(0).is_constant() ? 0 : 1;
  if (!is_float_constant(node.input(constant)) || node.input(1 - constant).is_constant()) return std::nullopt;
  return WithConstant{node.input_id(1 - constant), node.input_id(constant), constant == 0};
}

std::vector<float> values_by_channel(const Tensor& constant, int rank, std::int32_t channels) {
  if (rank == 0 || rank_of(constant.shape) > rank || channels <= 0) return {};
  const std::span values = constant.data.as<float>().first(constant.elements());
  if (values.size() == 1) return std::vector(channels, values[0]);
  if (constant.shape.back() != channels || constant.elements() != channels) return {};
  return {values.begin(), values.end()};
}

std::optional<ChannelAffine> ChannelAffine::of(const Rewriter& rewriter, const NodeView& sum) {
  const auto shift = sum.op() == Op::ADD ? WithConstant::of(sum) : std::nullopt;
  const auto product = shift ? rewriter.own_producer(shift->x, Op::MUL) : std::nullopt;
  const auto scale = product && !has_activation(*product) ? WithConstant::of(*product) : std::nullopt;
  const std::vector<Tensor>& tensors = sum.graph().tensors;
  if (!scale || tensors[scale->x].shape.size() != 4) return std::nullopt;
  const std::int32_t channels = sure_shape(tensors[scale->x])[3];
  ChannelAffine affine{*product, scale->x, values_by_channel(tensors[scale->constant], 4, channels),
                       values_by_channel(tensors[shift->constant], 4, channels)};
  const bool is_norm =
      !affine.scales.empty() && !affine.shifts.empty() && tensors[scale->constant].elements() == channels;
  return is_norm ? std::optional(affine) : std::nullopt;
}

Tensor transposed_form(Tensor tensor, const AxisOrder& order) {
  tensor.shape = reordered(tensor.shape, order);
  if (!tensor.signature.empty()) tensor.signature = reordered(tensor.signature, order);
  if (tensor.quantization.scales.size() > 1) tensor.quantization.axis = inverse_of(order)[tensor.quantization.axis];
  tensor.data = {};
  tensor.annotations = {};
  return tensor;
}

std::optional<AxisOrder> transpose_order(const NodeView& node) {
  if (node.op() != Op::TRANSPOSE || !node.input(1).is_constant()) return std::nullopt;
  const Tensor& input = node.input(0);
  AxisOrder order;
  for (const std::int64_t axis : node.constant_ints(1)) order.push_back(resolve_axis(axis, rank_of(input.shape)));
  const bool is_sound =
      order.size() == input.shape.size() && !input.is_variable &&
      (input.is_quantized() ? same_encoding(transposed_form(input, order), node.output()) : keeps_encoding(node));
  return is_sound ? std::optional(order) : std::nullopt;
}

bool changes_only_ones(const NodeView& reshape) {
  const Shape before = sure_shape(reshape.input(0));
  return without_ones(before) == without_ones(sure_shape(reshape.output())) &&
         (reshape.op() != Op::RESHAPE || is_statable(before));
}

bool takes_all(const NodeView& slice) {
  const Shape shape = sure_shape(slice.input(0));
  if (!slice.input(1).is_constant() || !slice.input(2).is_constant() ||
      (slice.op() == Op::STRIDED_SLICE && !all_ints_are(slice, 3, 1)))
    return false;
  for (int axis = 0; axis < rank_of(shape); ++axis) {
    if (shape[axis] == kUnknownSize && !takes_all_of_open_axis(slice, axis)) return false;
  }
  return Extent::of(shape) == Extent::of(sure_shape(slice.output()));
}

bool become_reshape(Rewriter& rewriter, const NodeView& node, TensorId input) {
  const Shape shape = sure_shape(node.output());
  if (!is_statable(shape) || shape.empty() || node.output().quantization.scales.size() > 1) return false;
  const TensorId sizes = rewriter.add_constant(make_constant(node.output().name + "/shape", {rank_of(shape)}, shape));
  return rewriter.become(node, Op::RESHAPE, {input, sizes});
}

Terms input_terms(Emitter& emitter, const NodeView& node) {
  Terms terms;
  for (const TensorId id : node.node().inputs) terms.push_back(emitter.term(id));
  return terms;
}

Term repeat(const NodeView& node, const Terms& inputs, std::optional<TensorId> like) {
  Node copy = node.node();
  copy.inputs.clear();
  copy.outputs.clear();
  copy.version = 1;
  const Tensor& result = node.graph().tensors[like.value_or(node.output_id())];
  return inputs[0].emitter().emit(std::move(copy), inputs, {{result.type, {}, result.quantization}})[0];
}

Term transpose_tensor(const Term& x, const AxisOrder& order) {
  if (std::ranges::is_sorted(order)) return x;
  const build::Result result{x.type(), {}, transposed_form(x.tensor(), order).quantization};
  return x.emitter().emit({.op = Op::TRANSPOSE}, {x, x.emitter().ints(widened(order))}, {result})[0];
}

Term transpose_operand(const Term& x, const AxisOrder& order) {
  const Shape shape = raised(x.shape(), rank_of(order));
  if (Extent::of(shape) == Extent()) return x;
  if (!x.is_constant()) return build::reshape(x, reordered(shape, order));
  Tensor whole = x.tensor();
  if (whole.quantization.scales.size() > 1) whole.quantization.axis += rank_of(shape) - x.rank();
  whole.shape = shape;
  whole.signature.clear();
  whole.annotations = {};
  return transpose_tensor(x.emitter().constant(std::move(whole)), order);
}

Term activate(const Term& x, Activation activation) {
  if (activation == Activation::kNone) return x;
  if (activation == Activation::kTanh) return build::unary(Op::TANH, x);
  const Bounds<float> bounds = float_bounds(activation);
  return activation == Activation::kRelu ? build::unary(Op::RELU, x) : build::clamp(x, bounds.low, bounds.high);
}

}  // namespace hone
