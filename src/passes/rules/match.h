// What the rules ask of nodes and constants, and the terms that several of them build.
#pragma once

#include <optional>

#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "ops/schema/tensor_keys.h"
#include "passes/builder/arithmetic.h"
#include "passes/builder/movement.h"
#include "passes/engine/rewriter.h"
#include "passes/engine/sizes.h"

namespace hone {

using build::Emitter;
using build::Ints;
using build::Term;
using build::Terms;

inline bool is_one_of(Op op, std::initializer_list<Op> ops) { return std::ranges::count(ops, op) > 0; }
inline bool is_reshape(const NodeView& node) { return has_trait(node, kReshape); }
inline bool is_float32(const Tensor& tensor) { return tensor.type == DataType::kFloat32; }
inline bool has_activation(const NodeView& node) { return node.option(opt::activation) != Activation::kNone; }
inline Options same_activation(const NodeView& node) {
  return Options().set(opt::activation, node.option(opt::activation));
}
inline Ints widened(const Shape& values) { return {values.begin(), values.end()}; }

inline bool same_encoding(const Tensor& a, const Tensor& b) {
  return a.type == b.type && a.quantization == b.quantization;
}
/// Whether equal bytes mean equal numbers in a node's input 0 and its output.
inline bool keeps_encoding(const NodeView& node) { return same_encoding(node.input(0), node.output()); }

/// A constant whose elements can be moved one by one.
bool is_plain_constant(const Tensor& tensor);
inline bool is_float_constant(const Tensor& tensor) { return is_float32(tensor) && is_plain_constant(tensor); }
/// The value of a float constant whose elements are all the same.
std::optional<float> uniform_value(const Tensor& tensor);
/// Whether an input is a constant of integers that all equal `value`.
bool all_ints_are(const NodeView& node, int input, std::int64_t value);

/// Whether broadcasting `other` leaves the shape of `x` as it is.
bool fits_into(const Tensor& other, const Tensor& x);

/// The operands of a float function of two, of which one is a constant.
struct WithConstant {
  TensorId x;
  TensorId constant;
  bool constant_is_first;

  static std::optional<WithConstant> of(const NodeView& node);
};

/// The values of a constant that has one for each of `channels`, or one in all, along the last of `rank` axes.
/// Empty if it is any other.
std::vector<float> values_by_channel(const Tensor& constant, int rank, std::int32_t channels);

/// A batch norm of an image: x * scales + shifts, with one of each for a channel.
struct ChannelAffine {
  NodeView product;
  TensorId x;
  std::vector<float> scales;
  std::vector<float> shifts;

  static std::optional<ChannelAffine> of(const Rewriter& rewriter, const NodeView& sum);
};

/// The constant order of a TRANSPOSE that keeps the meaning of each element.
std::optional<AxisOrder> transpose_order(const NodeView& node);
/// The form that a tensor has after a transpose.
Tensor transposed_form(Tensor tensor, const AxisOrder& order);
/// Whether a reshape only adds and drops axes of size 1.
bool changes_only_ones(const NodeView& reshape);
/// Whether a SLICE or a STRIDED_SLICE takes every element, in order.
bool takes_all(const NodeView& slice);
/// Makes the node a RESHAPE of `input`, if constant sizes can state its result.
bool become_reshape(Rewriter& rewriter, const NodeView& node, TensorId input);

Terms input_terms(Emitter& emitter, const NodeView& node);
/// A node like `node` on other inputs. Its result has the type and quantisation of `like`, or else of that node's.
Term repeat(const NodeView& node, const Terms& inputs, std::optional<TensorId> like = {});
/// Unlike build::transpose(), this takes a scale for each index of an axis along.
Term transpose_tensor(const Term& x, const AxisOrder& order);
/// For an operand that is broadcast: a constant, or a tensor with at most one size other than 1.
Term transpose_operand(const Term& x, const AxisOrder& order);
/// A RESHAPE to a statable shape, unless `x` has it.
inline Term with_shape(const Term& x, const Shape& shape) { return x.shape() == shape ? x : build::reshape(x, shape); }
Term activate(const Term& x, Activation activation);

}  // namespace hone
