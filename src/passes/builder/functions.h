// Functions of one float that TFLite has no operator for, in forms that keep their precision near 0.
#pragma once

#include "passes/builder/arithmetic.h"
#include "passes/builder/movement.h"

namespace hone::build {

inline Term exp(const Term& x) { return unary(Op::EXP, x); }
inline Term sqrt(const Term& x) { return unary(Op::SQRT, x); }
inline Term abs(const Term& x) { return unary(Op::ABS, x); }
inline Term floor(const Term& x) { return unary(Op::FLOOR, x); }
inline Term expm1(const Term& x) { return unary(Op::TANH, x * 0.5) * (exp(x) + 1); }
inline Term softsign(const Term& x) { return x / (unary(Op::ABS, x) + 1); }

inline Term tan(const Term& x) { return unary(Op::SIN, x) / unary(Op::COS, x); }
inline Term asin(const Term& x) { return binary(Op::ATAN2, x, sqrt((1 - x) * (1 + x))); }
inline Term acos(const Term& x) { return binary(Op::ATAN2, sqrt((1 - x) * (1 + x)), x); }
inline Term atan(const Term& x) { return binary(Op::ATAN2, x, fill(shape_vector(x), x.emitter().scalar(1, x.type()))); }

inline Term sinh(const Term& x) { return (expm1(x) - expm1(-x)) * 0.5; }
inline Term cosh(const Term& x) { return (exp(x) + exp(-x)) * 0.5; }
inline Term acosh(const Term& x) { return log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1)); }
inline Term atanh(const Term& x) { return (log1p(x) - log1p(-x)) * 0.5; }
inline Term asinh(const Term& x) {
  const Term size = unary(Op::ABS, x);
  // size^2 / (1 + sqrt(1 + size^2)), in a form that does not overflow.
  const Term inverse = 1 / size;
  return unary(Op::SIGN, x) * log1p(size + size / (inverse + sqrt(inverse * inverse + 1)));
}

}  // namespace hone::build
