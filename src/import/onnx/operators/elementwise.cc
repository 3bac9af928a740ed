// Functions of each element: arithmetic, comparisons, activations and casts.

#include <cmath>
#include <numbers>

#include "import/formulas/bits.h"
#include "import/onnx/operator.h"
#include "ops/reference/elementwise.h"
#include "ops/schema/tensor_keys.h"

namespace hone::onnx {
namespace {

using enum Op;

Translation as_unary(std::string_view name, Op op) {
  return {name, [op](const Call& call) { return unary(op, call[0]); }};
}

/// Any number of operands, from left to right.
Translation as_binary(std::string_view name, Op op) {
  return {name, [op](const Call& call) {
            Term result = call[0];
            for (std::size_t index = 1; index < call.inputs.size(); ++index) result = binary(op, result, call[index]);
            return result;
          }};
}

Translation formula(std::string_view name, Term (*function)(const Term&)) {
  return {name, [function](const Call& call) { return function(call[0]); }};
}

Term is_negative(const Term& x) { return less(x, 0); }
Term negate_where(const Term& condition, const Term& x) { return select(condition, 0 - x, x); }

Term modulo(const Call& call) {
  if (!call.flag("fmod")) return binary(FLOOR_MOD, call[0], call[1]);
  return negate_where(is_negative(call[0]), binary(FLOOR_MOD, abs(call[0]), abs(call[1])));
}

Term power(const Call& call) {
  const Term base = call[0];
  if (!is_float(base.type()) && !is_float(call[1].type())) return binary(POW, base, cast(call[1], base.type()));
  const bool is_wide = base.type() == DataType::kFloat64;
  const Term real = is_wide ? base : cast(base, DataType::kFloat32);
  return cast(binary(POW, real, cast(call[1], real.type())), base.type());
}

Term clip(const Call& call) {
  Term x = call[0];
  if (is_float(x.type()) && (!call[1] || call[1].is_constant()) && (!call[2] || call[2].is_constant())) {
    // Exporters write the largest float for no bound.
    const auto bound = [](double value) {
      return std::abs(value) < std::numeric_limits<float>::max() ? value : value * kInfinity;
    };
    return clamp(x, bound(call.number(1, "min", call.real("min", -HUGE_VALF))),
                 bound(call.number(2, "max", call.real("max", HUGE_VALF))));
  }
  if (call[1]) x = maximum(x, call[1]);
  return call[2] ? minimum(x, call[2]) : x;
}

Term elu(const Term& x, double alpha) {
  return alpha == 1 ? unary(ELU, x) : unary(RELU, x) + unary(ELU, minimum(x, 0)) * alpha;
}

Term gelu(const Term& x, bool approximates) { return unary(GELU, x, Options().set(opt::approximate, approximates)); }
Term gelu_as_stated(const Call& call) { return gelu(call[0], call.choice("approximate", {"none", "tanh"}) == "tanh"); }
Term with_bias(const Call& call) { return call[1] ? call[0] + call[1] : call[0]; }
Term swish(const Term& x, double alpha) { return x * unary(LOGISTIC, alpha == 1 ? x : x * alpha); }

Term prelu(const Call& call) {
  return is_float(call[0].type()) ? binary(PRELU, call[0], call[1])
                                  : select(is_negative(call[0]), call[0] * call[1], call[0]);
}

Term shrink(const Call& call) {
  const Term x = call[0];
  const double bias = call.real("bias", 0);
  const double limit = call.real("lambd", 0.5F);
  return select(less(x, -limit), x + bias, select(less(limit, x), x - bias, 0));
}

Term is_infinite(const Call& call) {
  const Term positive = equal(call[0], call.flag("detect_positive", true) ? kInfinity : NAN);
  return binary(LOGICAL_OR, positive, equal(call[0], call.flag("detect_negative", true) ? -kInfinity : NAN));
}

/// A narrower float is rounded to, and held in FLOAT32 again.
Term cast_to(const Call& call) {
  const DataType type = call.type("to");
  return cast(type == DataType::kFloat64 ? call[0] : cast(call[0], type), call.working_type(type));
}

Term bit_cast(const Call& call) {
  const DataType type = call.type("to");
  require(bit_width(type) == bit_width(call[0].type()) && call.working_type(type) == type,
          "only integers, FLOAT and DOUBLE of equal width are supported");
  return bitcast(call[0], type);
}

Results dropout(const Call& call) {
  require(call.number(2, "training_mode", 0) == 0 || call.number(1, "ratio", 0.5) == 0, "training is not supported");
  const DataType type = call.opset < 10 ? DataType::kFloat32 : DataType::kBool;
  return Terms{call[0], call.wants(1) ? fill(shape_vector(call[0]), call.out.scalar(1, type)) : Term()};
}

Translation as_random(std::string_view name, Op op) {
  return {name, [op](const Call& call) {
            require(is_float(element_type(call.integer("dtype", 1))), "only floats are supported");
            const Term sizes = call[0] ? shape_vector(call[0]) : call.out.ints(call.ints("shape"));
            Node node{.op = op};
            // TFLite takes two zeros for no seed.
            if (call.has("seed"))
              node.options.set(opt::seed, std::bit_cast<std::int32_t>(call.real("seed", 0))).set(opt::second_seed, 1);
            const Term drawn = call.out.emit(node, {sizes}, {{DataType::kFloat32, sizes.entries()}})[0];
            const Term values = op == RANDOM_STANDARD_NORMAL
                                    ? drawn * call.real("scale", 1) + call.real("mean", 0)
                                    : drawn * (call.real("high", 1) - call.real("low", 0)) + call.real("low", 0);
            return call[0] && !call.has("dtype") ? cast(values, as_real(call[0]).type())
                                                 : cast(values, call.working_type(call.type("dtype", 1)));
          }};
}

Term bernoulli(const Call& call) {
  const Term drawn = cast(translate_as("RandomUniformLike", call.with("dtype", 1)), call[0].type());
  return cast(less(drawn, call[0]), call.has("dtype") ? call.working_type(call.type("dtype")) : call[0].type());
}

}  // namespace

Translations elementwise_translations() {
  using X = const Term&;
  using C = const Call&;
  return {
      as_binary("Add", ADD),
      as_binary("Sub", SUB),
      as_binary("Mul", MUL),
      as_binary("Div", DIV),
      as_binary("Sum", ADD),
      as_binary("Max", MAXIMUM),
      as_binary("Min", MINIMUM),
      as_binary("Equal", EQUAL),
      as_binary("Less", LESS),
      as_binary("LessOrEqual", LESS_EQUAL),
      as_binary("Greater", GREATER),
      as_binary("GreaterOrEqual", GREATER_EQUAL),
      as_binary("And", LOGICAL_AND),
      as_binary("Or", LOGICAL_OR),
      as_binary("Xor", NOT_EQUAL),
      as_unary("Not", LOGICAL_NOT),
      as_unary("Neg", NEG),
      as_unary("Ceil", CEIL),
      as_unary("Floor", FLOOR),
      as_unary("Round", ROUND),
      as_unary("Sqrt", SQRT),
      as_unary("Exp", EXP),
      as_unary("Log", LOG),
      as_unary("Sin", SIN),
      as_unary("Cos", COS),
      as_unary("Tanh", TANH),
      as_unary("Sigmoid", LOGISTIC),
      as_unary("HardSwish", HARD_SWISH),
      formula("Identity", [](X x) { return x; }),
      as_unary("Abs", ABS),
      as_unary("Sign", SIGN),
      formula("Erf", erf),
      formula("Log1p", log1p),
      formula("Expm1", expm1),
      formula("Softplus", softplus),
      formula("Asinh", asinh),
      formula("Relu", [](X x) { return clamp(x, 0, kInfinity); }),
      formula("Reciprocal", [](X x) { return 1 / x; }),
      formula("Tan", tan),
      formula("Atan", atan),
      formula("Asin", asin),
      formula("Acos", acos),
      formula("Sinh", sinh),
      formula("Cosh", cosh),
      formula("Acosh", acosh),
      formula("Atanh", atanh),
      formula("Softsign", softsign),
      formula("Mish", [](X x) { return x * unary(TANH, softplus(x)); }),
      formula("IsNaN", [](X x) { return binary(NOT_EQUAL, x, x); }),
      formula("BitwiseNot", bitwise_not),
      {"BitwiseAnd", [](C call) { return bitwise_and(call[0], call[1]); }},
      {"BitwiseOr", [](C call) { return bitwise_or(call[0], call[1]); }},
      {"BitwiseXor", [](C call) { return bitwise_xor(call[0], call[1]); }},
      {"BitShift",
       [](C call) {
         return (call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? shift_left : shift_right)(call[0], call[1]);
       }},
      {"Mean", [](C call) { return translate_as("Sum", call) / static_cast<double>(call.inputs.size()); }},
      {"Mod", modulo},
      {"Pow", power},
      {"Clip", clip},
      {"PRelu", prelu},
      {"Shrink", shrink},
      {"IsInf", is_infinite},
      {"Where", [](C call) { return select(call[0], call[1], call[2]); }},
      {"LeakyRelu",
       [](C call) { return unary(LEAKY_RELU, call[0], Options().set(opt::alpha, call.real("alpha", 0.01F))); }},
      {"ThresholdedRelu", [](C call) { return select(less(call.real("alpha", 1), call[0]), call[0], 0); }},
      {"HardSigmoid", [](C call) { return clamp(call[0] * call.real("alpha", 0.2F) + call.real("beta", 0.5F), 0, 1); }},
      {"Elu", [](C call) { return elu(call[0], call.real("alpha", 1)); }},
      {"Selu", [](C call) { return elu(call[0], call.real("alpha", 1.67326324F)) * call.real("gamma", 1.05070102F); }},
      {"Celu",
       [](C call) {
         return unary(RELU, call[0]) + minimum(expm1(call[0] / call.real("alpha", 1)) * call.real("alpha", 1), 0);
       }},
      {"Gelu", gelu_as_stated},
      {"GeGLU", [](C call) { return gelu_as_stated(call) * call[1]; }},
      {"Swish", [](C call) { return swish(call[0], call.real("alpha", 1)); }},
      {"SwiGLU", [](C call) { return swish(call[0], call.real("alpha", 1)) * call[1]; }},
      {"com.microsoft.Gelu", gelu_as_stated},
      {"com.microsoft.BiasGelu", [](C call) { return gelu(with_bias(call), false); }},
      {"com.microsoft.BiasAdd", [](C call) { return with_bias(call) + call[2]; }},
      {"com.microsoft.BiasSplitGelu",
       [](C call) {
         const Terms halves = split(with_bias(call), -1, 2);
         return halves[0] * gelu(halves[1], false);
       }},
      {"com.microsoft.GemmFastGelu",
       [](C call) {
         return gelu(with_bias(call.with({matmul(call[0], call[1]), call[2]})), true);
       }},
      {"com.microsoft.FastGelu", [](C call) { return gelu(with_bias(call), true); }},
      {"com.microsoft.QuickGelu", [](C call) { return swish(call[0], call.real("alpha", 1.702F)); }},
      {"Cast", cast_to},
      {"CastLike", [](C call) { return cast(call[0], call[1].type()); }},
      {"BitCast", bit_cast},
      {"Dropout", dropout},
      {"Bernoulli", bernoulli},
      as_random("RandomNormal", RANDOM_STANDARD_NORMAL),
      as_random("RandomNormalLike", RANDOM_STANDARD_NORMAL),
      as_random("RandomUniform", RANDOM_UNIFORM),
      as_random("RandomUniformLike", RANDOM_UNIFORM),
  };
}

}  // namespace hone::onnx
