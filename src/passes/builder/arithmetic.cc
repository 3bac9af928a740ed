#include "passes/builder/arithmetic.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "ops/reference/elementwise.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/tensor_keys.h"
#include "passes/builder/movement.h"

// NOLINTBEGIN(misc-no-recursion): a form that has no kernel is spelt in simpler ones.
namespace hone::build {
namespace {

constexpr std::array kComparisons = {Op::EQUAL,   Op::NOT_EQUAL,     Op::LESS,
                                     Op::GREATER, Op::GREATER_EQUAL, Op::LESS_EQUAL};
/// TFLite has them only for 32 bits, which are enough for sizes.
constexpr std::array kDivisions = {Op::DIV, Op::FLOOR_DIV};
/// They take the narrow types as they are.
constexpr std::array kLogical = {Op::LOGICAL_AND, Op::LOGICAL_OR,  Op::LOGICAL_NOT, Op::REDUCE_ANY,
                                 Op::REDUCE_ALL,  Op::BITWISE_XOR, Op::RIGHT_SHIFT};

bool is_one_of(Op op, std::span<const Op> list) { return std::ranges::count(list, op) > 0; }

/// In the type in which `op` computes on it.
Term working(Op op, const Term& x) {
  using enum DataType;
  if (is_one_of(op, kLogical) || x.type() == kComplex64 || bit_width(x.type()) == 64) return x;
  return cast(x, is_float(x.type()) ? kFloat32 : x.type() == kUInt32 ? kInt64 : kInt32);
}

/// Whether it is a constant or a size, and so is known to fit 32 bits.
bool is_small(const Term& x) {
  const std::optional<Sizes> entries = x.entries();
  return entries &&
         std::ranges::all_of(*entries, [](const Size& size) { return std::in_range<std::int32_t>(size.value); });
}

/// For the functions that have no kernel for this 64-bit type; absent for the others.
Term spelt_out(Op op, const Term& x, const Options& options) {
  if (!is_float(x.type()) && op == Op::ABS) return x.type() == DataType::kUInt64 ? x : maximum(x, 0 - x);
  if (!is_float(x.type())) return op == Op::SIGN ? clamp(x, x.type() == DataType::kUInt64 ? 0 : -1, 1) : Term();
  if (op == Op::RELU) return maximum(x, 0);
  if (op == Op::LEAKY_RELU) return select(less(x, 0), x * options.get(opt::alpha), x);
  if (op == Op::HARD_SWISH) return x * clamp(x + 3, 0, 6) / 6;
  if (op == Op::GELU) {
    const double factor = std::sqrt(2 / std::numbers::pi);
    return x * 0.5 *
           (1 + (options.get(opt::approximate) ? unary(Op::TANH, (x + x * x * x * 0.044715) * factor)
                                               : erf(x / std::numbers::sqrt2)));
  }
  if (op != Op::SOFTMAX && op != Op::LOG_SOFTMAX) return {};
  const Term lowered = x - reduce(Op::REDUCE_MAX, x, {-1}, true);
  const Term powers = unary(Op::EXP, lowered);
  const Term total = reduce(Op::SUM, powers, {-1}, true);
  return op == Op::SOFTMAX ? powers / total : lowered - unary(Op::LOG, total);
}

}  // namespace

Term cast(const Term& x, DataType type) {
  using enum DataType;
  if (x.type() == type) return x;
  const DataType other = type == kUInt64 ? x.type() : type;
  if ((type == kUInt64 || x.type() == kUInt64) && other != kFloat64) {
    if (other == kInt64) return bitcast(x, type);
    return cast(cast(x, is_float(other) ? kFloat64 : kInt64), type);
  }
  return x.emitter().apply(Op::CAST, {x}, Options().set(opt::cast_from, x.type()).set(opt::cast_to, type), type);
}

Term bitcast(const Term& x, DataType type) {
  return x.type() == type ? x : x.emitter().apply(Op::BITCAST, {x}, {}, type);
}

Term as_real(const Term& x) { return x.type() == DataType::kFloat64 ? x : cast(x, DataType::kFloat32); }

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
  const Term wide = working(op, x);
  const Term formula = bit_width(wide.type()) == 64 ? spelt_out(op, wide, options) : Term();
  return cast(formula ? formula : x.emitter().apply(op, {wide}, options), x.type());
}

Term binary(Op op, const Operand& left, const Operand& right) {
  const Term a = left.like(right.term);
  const Term b = right.like(left.term);
  require(a.type() == b.type(), "its operands have the types {} and {}", type_name(a.type()), type_name(b.type()));
  Terms operands = {working(op, a), working(op, b)};
  if (bit_width(operands[0].type()) == 64) {
    if (op == Op::SQUARED_DIFFERENCE) return (a - b) * (a - b);
    if (op == Op::PRELU) return select(less(a, 0), a * b, a);
    if (is_one_of(op, kDivisions) && is_small(a) && is_small(b)) operands = {narrow(a), narrow(b)};
  }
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
  if (is_float(x.type()) && x.type() != DataType::kFloat64) {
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
  const Term real = as_real(x);
  return cast(x.emitter().emit(node, {real}, {{real.type()}})[0], x.type());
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

Term arg_extreme(Op op, const Term& x, std::int64_t axis, DataType type) {
  Term ranked = working(op, x);
  if (bit_width(ranked.type()) == 64) {
    const Term extreme = reduce(op == Op::ARG_MAX ? Op::REDUCE_MAX : Op::REDUCE_MIN, ranked, {axis}, true);
    ranked = cast(equal(ranked, extreme), DataType::kInt32);
    op = Op::ARG_MAX;
  }
  const Term along = x.emitter().scalar(resolve_axis(axis, x.rank()), DataType::kInt32);
  return x.emitter().apply(op, {ranked, along}, Options().set(opt::index_type, type), type);
}

Term dense(const Term& x, const Term& weights, const Term& bias) {
  if (x.type() == DataType::kFloat64) {
    const Term product = matmul(x, transpose(weights, {1, 0}));
    return bias ? product + bias : product;
  }
  return x.emitter().apply(Op::FULLY_CONNECTED, {x, weights, bias}, Options().set(opt::keep_num_dims, x.rank() != 2));
}

Term matmul(const Term& left, const Term& right) {
  require(left.rank() > 0 && right.rank() > 0, "an operand is a scalar");
  if (right.rank() == 1) return squeeze(matmul(left, expand_dims(right, 1)), {-1});
  if (left.rank() == 1) return squeeze(matmul(expand_dims(left, 0), right), {-2});
  if (!is_float(left.type())) return reduce(Op::SUM, expand_dims(left, -1) * expand_dims(right, -3), {-2}, false);
  if (right.rank() == 2 && right.is_constant() && right.tensor().elements() > 0 && left.type() != DataType::kFloat64)
    return dense(left, transpose(right, {1, 0}));
  return left.emitter().apply(Op::BATCH_MATMUL, {left, right});
}

}  // namespace hone::build
// NOLINTEND(misc-no-recursion)
