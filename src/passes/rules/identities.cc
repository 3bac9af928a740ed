// Nodes that change nothing, or that a plainer operator can stand for.

#include "passes/engine/rules.h"
#include "passes/rules/match.h"

namespace hone {
namespace {

/// Whether a CAST between them keeps every value.
bool widens(DataType from, DataType to) {
  using enum DataType;
  if (from == kFloat16 || from == kFloat32) return to == kFloat64 || to == kFloat32;
  const bool is_integer = from == kBool || is_8_bit(from) || from == kInt16 || from == kInt32;
  return is_integer && (to == kInt64 || to == kInt32 || (to == kFloat32 && from != kInt32));
}

/// x + 0, x - 0, x * 1, x / 1 and pow(x, 1).
TensorId without_neutral_constant(const NodeView& node) {
  const std::optional<WithConstant> operands = WithConstant::of(node);
  if (!operands || has_activation(node)) return kNoTensor;
  if (operands->constant_is_first && node.op() != Op::ADD && node.op() != Op::MUL) return kNoTensor;
  const Tensor& constant = node.graph().tensors[operands->constant];
  const float neutral = node.op() == Op::ADD || node.op() == Op::SUB ? 0 : 1;
  return uniform_value(constant) == neutral && fits_into(constant, node.graph().tensors[operands->x]) ? operands->x
                                                                                                      : kNoTensor;
}

/// What the node before it was given, if the node only undoes that one.
TensorId before_round_trip(const Rewriter& rewriter, const NodeView& node) {
  const auto first = rewriter.producer(node.input_id(0), node.op() == Op::CAST ? Op::CAST : Op::DEQUANTIZE);
  if (!first) return kNoTensor;
  const Tensor& source = first->input(0);
  const bool is_exact = node.op() == Op::CAST ? widens(source.type, first->output().type) : source.is_quantized();
  return is_exact ? first->input_id(0) : kNoTensor;
}

bool passes_input_on(const NodeView& node) {
  const Shape shape = sure_shape(node.input(0));
  const auto keeps_sizes = [&] { return shape == sure_shape(node.output()); };
  switch (node.op()) {
    case Op::TRANSPOSE:
      return transpose_order(node) == natural_order(rank_of(shape));
    case Op::PAD:
    case Op::PADV2:
    case Op::MIRROR_PAD:
      return all_ints_are(node, 1, 0);
    case Op::TILE:
      return all_ints_are(node, 1, 1);
    case Op::SLICE:
    case Op::STRIDED_SLICE:
      return keeps_sizes() && takes_all(node);
    case Op::CONCATENATION:
    case Op::ADD_N:
      return node.input_count() == 1;
    case Op::SPLIT_V:
    case Op::QUANTIZE:
    case Op::CAST:
      return true;
    case Op::BROADCAST_TO:
      return is_known(shape) && keeps_sizes();
    case Op::RESIZE_BILINEAR:
    case Op::RESIZE_NEAREST_NEIGHBOR:
      return is_float32(node.output()) && shape[1] != kUnknownSize && shape[2] != kUnknownSize && keeps_sizes();
    case Op::MAX_POOL_2D:
    case Op::AVERAGE_POOL_2D:
      return !has_activation(node) &&
             std::ranges::all_of(std::array{opt::filter_h, opt::filter_w, opt::stride_h, opt::stride_w},
                                 [&](const auto& key) { return node.option(key) == 1; });
    default:
      return is_reshape(node) && is_statable(shape) && keeps_sizes();
  }
}

bool has_only_zeros(const NodeView& pad) {
  if (!pad.has_input(2)) return true;
  const Tensor& fill = pad.input(2);
  if (!is_8_bit(fill.type) || !fill.is_constant()) return uniform_value(fill) == 0;
  return fill.quantization.scales.size() == 1 && same_encoding(fill, pad.output()) &&
         fill.data.as<std::uint8_t>()[0] == static_cast<std::uint8_t>(fill.zero_point());
}

}  // namespace

bool remove_identity(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  if (!scope.covers(node.op()) || !node.has_input(0) || node.output_count() != 1) return false;
  const auto stands_in = [&](TensorId id) {
    return id != kNoTensor && same_encoding(node.graph().tensors[id], node.output()) && rewriter.replace(node, {id});
  };
  if (is_one_of(node.op(), {Op::ADD, Op::SUB, Op::MUL, Op::DIV, Op::POW}))
    return stands_in(without_neutral_constant(node));
  if (node.op() == Op::SPLIT) return stands_in(node.input_id(1));
  if (is_one_of(node.op(), {Op::CAST, Op::QUANTIZE}) && stands_in(before_round_trip(rewriter, node))) return true;
  return passes_input_on(node) && stands_in(node.input_id(0));
}

bool use_reshape(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  if (!scope.covers(node.op()) || node.output_count() != 1) return false;
  const auto only_reshapes = [&] {
    switch (node.op()) {
      case Op::TRANSPOSE: {
        const std::optional<AxisOrder> order = transpose_order(node);
        return order && moves_only_ones(sure_shape(node.input(0)), *order);
      }
      case Op::PACK:
        return node.input_count() == 1;
      case Op::UNPACK:
        return true;
      case Op::STRIDED_SLICE:
        return takes_all(node);
      case Op::MEAN:
      case Op::SUM:
      case Op::REDUCE_MAX:
      case Op::REDUCE_MIN:
        return is_float32(node.output()) &&
               Extent::of(sure_shape(node.input(0))) == Extent::of(sure_shape(node.output())) &&
               node.input(1).is_constant();
      case Op::SQUEEZE:
      case Op::EXPAND_DIMS:
        return scope.names(node.op());
      default:
        return false;
    }
  };
  return only_reshapes() && keeps_encoding(node) && become_reshape(rewriter, node, node.input_id(0));
}

bool use_plain_operator(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  if (!scope.covers(node.op())) return false;
  if (node.op() == Op::PADV2)
    return has_only_zeros(node) && rewriter.become(node, Op::PAD, {node.input_id(0), node.input_id(1)});
  if (node.op() == Op::PAD && node.input(1).is_constant() && node.input(1).type == DataType::kInt64) {
    return rewriter.try_rebuild(node, [&](Emitter& emitter) {
      Terms inputs = input_terms(emitter, node);
      inputs[1] = build::narrow(inputs[1]);
      return repeat(node, inputs);
    });
  }
  if (node.op() != Op::SPLIT_V || !node.input(1).is_constant() || !node.input(2).is_constant()) return false;
  const int axis = resolve_axis(node.constant_ints(2)[0], rank_of(node.input(0).shape));
  const std::int32_t size = sure_shape(node.output())[axis];
  const auto is_equal = [&](TensorId part) { return sure_shape(node.graph().tensors[part])[axis] == size; };
  return size != kUnknownSize && std::ranges::all_of(node.node().outputs, is_equal) &&
         rewriter.become(node, Op::SPLIT, {node.input_id(2), node.input_id(0)},
                         Options().set(opt::split_count, node.output_count()));
}

}  // namespace hone
