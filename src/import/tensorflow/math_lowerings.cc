// Elementwise operators, reductions, and products.

#include <cmath>
#include <limits>

#include "import/formulas/bits.h"
#include "import/formulas/determinant.h"
#include "import/formulas/ordering.h"
#include "import/formulas/scatter.h"
#include "import/tensorflow/lowering.h"
#include "ops/reference/elementwise.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/tensor_keys.h"

namespace hone::tensorflow {
namespace {

using namespace build;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Lowering unary_op(Op op) {
  return [op](const Call& call) { return unary(op, call[0]); };
}
Lowering binary_op(Op op) {
  return [op](const Call& call) { return binary(op, call[0], call[1]); };
}
Lowering formula(Term (*function)(const Term&)) {
  return [function](const Call& call) { return function(call[0]); };
}
Lowering formula(Term (*function)(const Term&, const Term&)) {
  return [function](const Call& call) { return function(call[0], call[1]); };
}
Lowering reduction(Op op) {
  return [op](const Call& call) {
    return reduce(op, call[0], call[1].ints("its axes"), call.node.integer("keep_dims") != 0);
  };
}
Lowering extreme_index(Op op) {
  return [op](const Call& call) {
    return arg_extreme(op, call[0], call.integer(1, "its axis"), call.node.type("output_type", DataType::kInt64));
  };
}

Term atan2(const Operand& y, const Operand& x) { return binary(Op::ATAN2, y, x); }

Term selu(const Term& x) { return select(less(x, 0), unary(Op::ELU, x) * 1.7580993408473768, x * 1.0507009873554805); }

/// With the sign of the dividend.
Term truncated_remainder(const Term& x, const Term& y) {
  const Term size = binary(Op::FLOOR_MOD, abs(x), abs(y));
  return select(less(x, 0), -size, size);
}

Term truncated_quotient(const Term& x, const Term& y) {
  Term quotient = x / y;
  if (!is_float(x.type())) return quotient;
  return select(less(quotient, 0), unary(Op::CEIL, quotient), unary(Op::FLOOR, quotient));
}

/// Floats are rounded, and integers stay.
Lowering rounding(Op op) {
  return [op](const Call& call) { return is_float(call[0].type()) ? unary(op, call[0]) : call[0]; };
}

Term add_all(const Call& call) {
  Term sum = call[0];
  for (std::size_t index = 1; index < call.inputs.size(); ++index) sum = sum + call[index];
  return sum;
}

/// A vector chooses whole rows.
Term select_rows(const Call& call) {
  Term condition = call[0];
  for (int rank = 1; call[0].rank() == 1 && rank < call[1].rank(); ++rank) condition = expand_dims(condition, -1);
  return select(condition, call[1], call[2]);
}

Lowering product(std::string_view left_key, std::string_view right_key) {
  return [=](const Call& call) {
    const bool turns_left = call.node.integer(left_key) != 0;
    const bool turns_right = call.node.integer(right_key) != 0;
    const Term& right = call[1];
    require(call[0].rank() >= 2 && right.rank() >= 2, "its operands must be matrices");
    const bool has_weights = right.is_constant() && right.rank() == 2;
    if (right.type() == DataType::kFloat32 && !has_weights) {
      const Options options = Options().set(opt::adjoint_left, turns_left).set(opt::adjoint_right, turns_right);
      return call.emitter.apply(Op::BATCH_MATMUL, {call[0], right}, options);
    }
    const Term left = turns_left ? move_axis(call[0], -1, -2) : call[0];
    if (right.type() == DataType::kFloat32 && turns_right) return dense(left, right);
    const DataType type = is_float(right.type()) ? as_real(right).type() : right.type();
    return cast(matmul(cast(left, type), cast(turns_right ? move_axis(right, -1, -2) : right, type)), right.type());
  };
}

Running stated_run(const Call& call) {
  return {call.integer(1, "its axis"), call.node.integer("exclusive") != 0, call.node.integer("reverse") != 0};
}

Terms take_top(const Call& call) {
  const Terms found = top_k(call[0], int32(call[1]), true);
  return {found[0], cast(found[1], call.node.type("index_type", DataType::kInt32))};
}

Lowering segments(Op op) {
  return [op](const Call& call) { return by_segments(op, call[0], call[1], call[2]); };
}

Term cross_product(const Term& x, const Term& y) {
  const auto turned = [](const Term& v, const Ints& order) { return gather(v, v.emitter().ints(order), -1); };
  return turned(x, {1, 2, 0}) * turned(y, {2, 0, 1}) - turned(x, {2, 0, 1}) * turned(y, {1, 2, 0});
}

/// A count that is out of range is the nearest one that is not.
Lowering shift(Term (*function)(const Term&, const Term&)) {
  return [function](const Call& call) { return function(call[0], clamp(call[1], 0, bit_width(call[1].type()) - 1)); };
}

}  // namespace

Lowerings math_lowerings() {
  using X = const Term&;
  using C = const Call&;
  return {
      {"Abs", unary_op(Op::ABS)},
      {"Acos", formula(acos)},
      {"Acosh", formula(acosh)},
      {"Add", binary_op(Op::ADD)},
      {"AddN", add_all},
      {"AddV2", binary_op(Op::ADD)},
      {"All", reduction(Op::REDUCE_ALL)},
      {"Any", reduction(Op::REDUCE_ANY)},
      {"ApproximateEqual", [](C call) { return less(abs(call[0] - call[1]), call.node.real("tolerance", 1e-5F)); }},
      {"ArgMax", extreme_index(Op::ARG_MAX)},
      {"ArgMin", extreme_index(Op::ARG_MIN)},
      {"Asin", formula(asin)},
      {"Asinh", formula(asinh)},
      {"Atan", formula(atan)},
      {"Atan2", formula(+[](X y, X x) { return atan2(y * filled_like(x, 1), x * filled_like(y, 1)); })},
      {"Atanh", formula(atanh)},
      {"BatchMatMul", product("adj_x", "adj_y")},
      {"BatchMatMulV2", product("adj_x", "adj_y")},
      {"BatchMatMulV3", product("adj_x", "adj_y")},
      {"BitwiseAnd", formula(bitwise_and)},
      {"BitwiseOr", formula(bitwise_or)},
      {"BitwiseXor", formula(bitwise_xor)},
      {"Cast", [](C call) { return cast(call[0], call.node.type("DstT")); }},
      {"Ceil", rounding(Op::CEIL)},
      {"ClipByValue", [](C call) { return maximum(minimum(call[0], call[2]), call[1]); }},
      {"Cos", unary_op(Op::COS)},
      {"Cosh", formula(cosh)},
      {"Cross", formula(cross_product)},
      {"Cumprod", [](C call) { return running(call[0], stated_run(call), 1, [](X x, X y) { return x * y; }); }},
      {"Cumsum", [](C call) { return running_sum(call[0], stated_run(call)); }},
      {"Div", binary_op(Op::DIV)},
      {"DivNoNan", formula(+[](X x, X y) { return select(equal(y, 0), 0, x / y); })},
      {"Einsum", [](C call) { return einsum(call.node.text("equation"), call.inputs); }},
      {"Elu", unary_op(Op::ELU)},
      {"Equal", binary_op(Op::EQUAL)},
      {"Erf", formula(build::erf)},
      {"Erfc", formula(+[](X x) { return 1 - erf(x); })},
      {"EuclideanNorm",
       [](C call) {
         return sqrt(reduce(Op::SUM, call[0] * call[0], call[1].ints("its axes"), call.node.integer("keep_dims") != 0));
       }},
      {"Exp", unary_op(Op::EXP)},
      {"Expm1", formula(expm1)},
      {"Floor", rounding(Op::FLOOR)},
      {"FloorDiv", binary_op(Op::FLOOR_DIV)},
      {"FloorMod", binary_op(Op::FLOOR_MOD)},
      {"Greater", binary_op(Op::GREATER)},
      {"GreaterEqual", binary_op(Op::GREATER_EQUAL)},
      {"Inv", formula(+[](X x) { return 1 / x; })},
      {"Invert", formula(bitwise_not)},
      {"IsFinite", formula(+[](X x) { return less(abs(x), kInfinity); })},
      {"IsInf", formula(+[](X x) { return equal(abs(x), kInfinity); })},
      {"IsNan", formula(+[](X x) { return binary(Op::NOT_EQUAL, x, x); })},
      {"L2Loss", formula(+[](X x) { return reduce(Op::SUM, x * x, count_from(0, x.rank()), false) * 0.5; })},
      {"LeakyRelu",
       [](C call) { return unary(Op::LEAKY_RELU, call[0], Options().set(opt::alpha, call.node.real("alpha", 0.2F))); }},
      {"LeftShift", shift(shift_left)},
      {"Less", binary_op(Op::LESS)},
      {"LessEqual", binary_op(Op::LESS_EQUAL)},
      {"Log", unary_op(Op::LOG)},
      {"Log1p", formula(build::log1p)},
      {"LogSoftmax", formula(+[](X x) { return softmax(Op::LOG_SOFTMAX, x, -1); })},
      {"LogicalAnd", binary_op(Op::LOGICAL_AND)},
      {"LogicalNot", unary_op(Op::LOGICAL_NOT)},
      {"LogicalOr", binary_op(Op::LOGICAL_OR)},
      {"MatMul", product("transpose_a", "transpose_b")},
      {"MatrixDeterminant", formula(determinant)},
      {"Max", reduction(Op::REDUCE_MAX)},
      {"Maximum", binary_op(Op::MAXIMUM)},
      {"Mean", reduction(Op::MEAN)},
      {"Min", reduction(Op::REDUCE_MIN)},
      {"Minimum", binary_op(Op::MINIMUM)},
      {"Mod", formula(truncated_remainder)},
      {"Mul", binary_op(Op::MUL)},
      {"MulNoNan", formula(+[](X x, X y) { return select(equal(y, 0), 0, x * y); })},
      {"Neg", unary_op(Op::NEG)},
      {"NotEqual", binary_op(Op::NOT_EQUAL)},
      {"Pow", binary_op(Op::POW)},
      {"Prod", reduction(Op::REDUCE_PROD)},
      {"RealDiv", binary_op(Op::DIV)},
      {"Reciprocal", formula(+[](X x) { return 1 / x; })},
      {"Relu", formula(+[](X x) { return clamp(x, 0, kInfinity); })},
      {"Relu6", formula(+[](X x) { return clamp(x, 0, 6); })},
      {"RightShift", shift(shift_right)},
      {"Rint", rounding(Op::ROUND)},
      {"Round", rounding(Op::ROUND)},
      {"Rsqrt", unary_op(Op::RSQRT)},
      {"SegmentSum", formula(+[](X x, X ids) {
         return apply_open(Op::SEGMENT_SUM, {x, int32(ids)}, x.type(), x.rank());
       })},
      {"Select", select_rows},
      {"SelectV2", [](C call) { return select(call[0], call[1], call[2]); }},
      {"Selu", formula(selu)},
      {"Sigmoid", unary_op(Op::LOGISTIC)},
      {"Sign", unary_op(Op::SIGN)},
      {"Sin", unary_op(Op::SIN)},
      {"Sinh", formula(sinh)},
      {"Softmax", formula(+[](X x) { return softmax(Op::SOFTMAX, x, -1); })},
      {"Softplus", formula(softplus)},
      {"Softsign", formula(softsign)},
      {"Sqrt", unary_op(Op::SQRT)},
      {"Square", formula(+[](X x) { return is_float(x.type()) ? unary(Op::SQUARE, x) : x * x; })},
      {"SquaredDifference", binary_op(Op::SQUARED_DIFFERENCE)},
      {"Sub", binary_op(Op::SUB)},
      {"Sum", reduction(Op::SUM)},
      {"Tan", formula(tan)},
      {"Tanh", unary_op(Op::TANH)},
      {"TopKV2", take_top},
      {"TruncateDiv", formula(truncated_quotient)},
      {"TruncateMod", formula(truncated_remainder)},
      {"UnsortedSegmentMax", segments(Op::UNSORTED_SEGMENT_MAX)},
      {"UnsortedSegmentMin", segments(Op::UNSORTED_SEGMENT_MIN)},
      {"UnsortedSegmentProd", segments(Op::UNSORTED_SEGMENT_PROD)},
      {"UnsortedSegmentSum", segments(Op::UNSORTED_SEGMENT_SUM)},
      {"Xdivy", formula(+[](X x, X y) { return select(equal(x, 0), 0, x / y); })},
      {"Xlog1py", formula(+[](X x, X y) { return select(equal(x, 0), 0, x * log1p(y)); })},
      {"Xlogy", formula(+[](X x, X y) { return select(equal(x, 0), 0, x * unary(Op::LOG, y)); })},
  };
}

}  // namespace hone::tensorflow
