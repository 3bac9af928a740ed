// Arithmetic on terms, with NumPy's broadcasting. Integers are plain numbers here, whatever their quantisation: those
// narrower than 32 bits are computed in 32, and wrap on the way back. Those of 64 bits, and FLOAT64, keep them all.
#pragma once

#include <string_view>

#include "passes/builder/emitter.h"

namespace hone::build {

/// Converts the stored values; the result is not quantised.
Term cast(const Term& x, DataType type);
/// The same bytes. The parts of a wider element lie along a last axis.
Term bitcast(const Term& x, DataType type);
/// To FLOAT32, unless it is a FLOAT64.
Term as_real(const Term& x);
/// To INT32. A value that does not fit makes the run fail.
Term narrow(const Term& x);

/// A term, or a number that takes the type of the other operand.
struct Operand {
  Operand(Term value) : term(std::move(value)) {}            // NOLINT(*-explicit-*): for writing formulas.
  Operand(double value) : number(value), is_number(true) {}  // NOLINT(*-explicit-*)

  Term like(const Term& other) const { return is_number ? other.emitter().scalar(number, other.type()) : term; }

  Term term;
  double number = 0;
  bool is_number = false;
};

Term unary(Op op, const Term& x, Options options = {});
/// Comparisons give BOOL.
Term binary(Op op, const Operand& left, const Operand& right);

// NOLINTBEGIN(misc-no-recursion): binary() spells some forms in these.
inline Term operator+(const Operand& left, const Operand& right) { return binary(Op::ADD, left, right); }
inline Term operator-(const Operand& left, const Operand& right) { return binary(Op::SUB, left, right); }
inline Term operator*(const Operand& left, const Operand& right) { return binary(Op::MUL, left, right); }
/// Integers are cut toward zero.
inline Term operator/(const Operand& left, const Operand& right) { return binary(Op::DIV, left, right); }
inline Term operator-(const Term& x) { return unary(Op::NEG, x); }
inline Term less(const Operand& left, const Operand& right) { return binary(Op::LESS, left, right); }
inline Term equal(const Operand& left, const Operand& right) { return binary(Op::EQUAL, left, right); }
inline Term minimum(const Operand& left, const Operand& right) { return binary(Op::MINIMUM, left, right); }
inline Term maximum(const Operand& left, const Operand& right) { return binary(Op::MAXIMUM, left, right); }
inline Term both(const Term& left, const Term& right) { return binary(Op::LOGICAL_AND, left, right); }
inline Term either(const Term& left, const Term& right) { return binary(Op::LOGICAL_OR, left, right); }
inline Term floor_mod(const Operand& left, const Operand& right) { return binary(Op::FLOOR_MOD, left, right); }
// NOLINTEND(misc-no-recursion)

/// Two numbers give FLOAT32.
Term select(const Term& condition, const Operand& then, const Operand& otherwise);
/// One of the ReLUs where the bounds are theirs. An infinite bound is none.
Term clamp(const Term& x, double low, double high);
Term erf(const Term& x);
/// log(1 + x), which keeps its precision near 0.
Term log1p(const Term& x);
/// log(1 + exp(x)), which does not overflow.
Term softplus(const Term& x);

/// SUM, MEAN or a REDUCE operator. No axes leave the term as it is.
Term reduce(Op op, const Term& x, const Ints& axes, bool keep_axes);
/// ARG_MAX or ARG_MIN, as INT32 or INT64.
Term arg_extreme(Op op, const Term& x, std::int64_t axis, DataType type);
/// SOFTMAX or LOG_SOFTMAX along any axis.
Term softmax(Op op, const Term& x, std::int64_t axis);

/// x * weights' + bias along the last axis, for weights of shape [units, depth]. The bias may be absent.
Term dense(const Term& x, const Term& weights, const Term& bias = {});
/// NumPy's matmul.
Term matmul(const Term& left, const Term& right);
Term einsum(std::string_view equation, const Terms& operands);

}  // namespace hone::build
