#include "passes/builder/arithmetic.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/reference/matrix_product.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/tensor_keys.h"
#include "passes/builder/movement.h"

namespace hone::build {
namespace {

constexpr std::array kComparisons = {Op::EQUAL,   Op::NOT_EQUAL,     Op::LESS,
                                     Op::GREATER, Op::GREATER_EQUAL, Op::LESS_EQUAL};
/// They have no INT64 form.
constexpr std::array kNarrowOnly = {Op::DIV, Op::FLOOR_DIV, Op::POW, Op::ABS, Op::SIGN, Op::SQUARED_DIFFERENCE};
/// They take the narrow types as they are.
constexpr std::array kLogical = {Op::LOGICAL_AND, Op::LOGICAL_OR,  Op::LOGICAL_NOT, Op::REDUCE_ANY,
                                 Op::REDUCE_ALL,  Op::BITWISE_XOR, Op::RIGHT_SHIFT};

bool is_one_of(Op op, std::span<const Op> list) { return std::ranges::count(list, op) > 0; }

/// In the type in which `op` computes on it.
Term working(Op op, const Term& x) {
  if (is_one_of(op, kLogical) || x.type() == DataType::kComplex64) return x;
  if (is_float(x.type())) return cast(x, DataType::kFloat32);
  require(x.type() != DataType::kUInt64, "arithmetic on UINT64 is not supported");
  if (x.type() != DataType::kInt64 && x.type() != DataType::kUInt32) return cast(x, DataType::kInt32);
  const Term wide = cast(x, DataType::kInt64);
  return is_one_of(op, kNarrowOnly) ? narrow(wide) : wide;
}

}  // namespace

Term cast(const Term& x, DataType type) {
  if (x.type() == type) return x;
  return x.emitter().apply(Op::CAST, {x}, Options().set(opt::cast_from, x.type()).set(opt::cast_to, type), type);
}

Term narrow(const Term& x) {
  Term result = cast(x, DataType::kInt32);
  if (bit_width(x.type()) < 64 || (!x.is_constant() && x.entries())) return result;
  if (x.is_constant()) {
    require(x.ints() == result.ints(), "a value does not fit 32 bits, which this operator needs");
    return result;
  }
  Emitter& emitter = x.emitter();
  const Term fits = emitter.apply(Op::EQUAL, {cast(result, x.type()), x}, {}, DataType::kBool);
  return only_if(emitter.apply(Op::REDUCE_ALL, {fits, emitter.ints(count_from(0, x.rank()))}), result);
}

Term unary(Op op, const Term& x, Options options) {
  return cast(x.emitter().apply(op, {working(op, x)}, std::move(options)), x.type());
}

Term binary(Op op, const Operand& left, const Operand& right) {
  const Term a = left.like(right.term);
  const Term b = right.like(left.term);
  require(a.type() == b.type(), "its operands have the types {} and {}", type_name(a.type()), type_name(b.type()));
  const Terms operands = {working(op, a), working(op, b)};
  if (is_one_of(op, kComparisons)) return a.emitter().apply(op, operands, {}, DataType::kBool);
  return cast(a.emitter().apply(op, operands), a.type());
}

Term select(const Term& condition, const Operand& then, const Operand& otherwise) {
  Term model = then.is_number ? otherwise.term : then.term;
  if (then.is_number && otherwise.is_number) model = condition.emitter().scalar(0);
  const Terms values = alike({then.like(model), otherwise.like(model)});
  return condition.emitter().apply(Op::SELECT_V2, {condition, values[0], values[1]}, {}, model.type());
}

Term clamp(const Term& x, double low, double high) {
  if (is_float(x.type())) {
    if (low == 0 && std::isinf(high)) return unary(Op::RELU, x);
    if (low == 0 && high == 6) return unary(Op::RELU6, x);
    if (low == 0 && high == 1) return unary(Op::RELU_0_TO_1, x);
    if (low == -1 && high == 1) return unary(Op::RELU_N1_TO_1, x);
  }
  const Term raised = std::isinf(low) && low < 0 ? x : maximum(x, low);
  return std::isinf(high) && high > 0 ? raised : minimum(raised, high);
}

Term erf(const Term& x) {
  Node node;
  node.custom_name = kErf;
  return cast(x.emitter().emit(node, {cast(x, DataType::kFloat32)}, {{DataType::kFloat32}})[0], x.type());
}

Term log1p(const Term& x) {
  // The quotient undoes the rounding of the sum.
  const Term sum = x + 1;
  const Term kept = sum - 1;
  return select(equal(kept, x), unary(Op::LOG, sum), select(equal(kept, 0), x, unary(Op::LOG, sum) * (x / kept)));
}

Term softplus(const Term& x) { return unary(Op::RELU, x) + unary(Op::LOG, unary(Op::EXP, -unary(Op::ABS, x)) + 1); }

Term reduce(Op op, const Term& x, const Ints& axes, bool keep_axes) {
  if (axes.empty()) return x;
  Emitter& emitter = x.emitter();
  Ints resolved;
  for (const std::int64_t axis : axes) resolved.push_back(resolve_axis(axis, x.rank()));
  const Options options = Options().set(opt::keep_dims, keep_axes);
  return cast(emitter.apply(op, {working(op, x), emitter.ints(resolved)}, options), x.type());
}

Term softmax(Op op, const Term& x, std::int64_t axis) {
  const Options options = op == Op::SOFTMAX ? Options().set(opt::beta, 1) : Options();
  return move_axis(unary(op, move_axis(x, axis, -1), options), -1, axis);
}

Term dense(const Term& x, const Term& weights, const Term& bias) {
  return x.emitter().apply(Op::FULLY_CONNECTED, {x, weights, bias}, Options().set(opt::keep_num_dims, x.rank() != 2));
}

Term matmul(const Term& left, const Term& right) {  // NOLINT(misc-no-recursion): once for each vector.
  require(left.rank() > 0 && right.rank() > 0, "an operand is a scalar");
  if (right.rank() == 1) return squeeze(matmul(left, expand_dims(right, 1)), {-1});
  if (left.rank() == 1) return squeeze(matmul(expand_dims(left, 0), right), {-2});
  if (!is_float(left.type())) return reduce(Op::SUM, expand_dims(left, -1) * expand_dims(right, -3), {-2}, false);
  if (right.rank() == 2 && right.is_constant() && right.tensor().elements() > 0)
    return dense(left, transpose(right, {1, 0}));
  return left.emitter().apply(Op::BATCH_MATMUL, {left, right});
}

}  // namespace hone::build
