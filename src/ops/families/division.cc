// DIV, FLOOR_DIV, FLOOR_MOD, POW and ATAN2, with broadcasting.

#include <bit>
#include <cmath>

#include "ops/reference/elementwise.h"
#include "ops/reference/integer_division.h"
#include "ops/reference/transcendental.h"
#include "ops/schema/operator.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/versions.h"

namespace hone {
namespace {

using namespace types;

template <std::int64_t (*Function)(std::int64_t, std::int64_t)>
Kernel on_integers(const NodeView& node) {
  return map_integer_pairs(node, Function);
}

Kernel float_divide(const NodeView& node) {
  return map_pairs<float>(node, [bounds = float_bounds(node.option(opt::activation))](float left, float right) {
    return bounds.clamp(left / right);
  });
}

Kernel int32_divide(const NodeView& node) {
  return map_integer_pairs(node, [bounds = integer_bounds(node)](std::int64_t left, std::int64_t right) {
    return bounds.clamp(truncated_quotient(left, right));
  });
}

/// 1 / value, for a value above 0.
Multiplier fixed_reciprocal(std::int32_t value) {
  const int zeros = std::countl_zero(static_cast<std::uint32_t>(value));
  return {reciprocal_q31((value << zeros) & 0x7FFFFFFF), zeros - 31};
}

/// A division by zero saturates, as the infinity of the float form would.
Kernel quantized_divide(const NodeView& node) {
  const auto multiplier =
      Multiplier::from(node.input(0).scale() / (double{node.input(1).scale()} * node.output().scale()));
  return map_integer_pairs(
      node, [left_zero = node.input(0).zero_point(), right_zero = node.input(1).zero_point(), multiplier,
             range = OutputRange(node.output(), node.option(opt::activation))](std::int64_t left, std::int64_t right) {
        const std::int32_t dividend = wrap(right < right_zero ? left_zero - left : left - left_zero);
        if (right == right_zero || dividend == 0) return range.store(std::int64_t{dividend} << 31);
        const Multiplier reciprocal = fixed_reciprocal(wrap(std::abs(right - right_zero)));
        const int headroom = std::countl_zero(static_cast<std::uint32_t>(dividend < 0 ? ~dividend : dividend)) - 1;
        const Multiplier rest{multiplier.mantissa, std::max(multiplier.exponent + reciprocal.exponent - headroom, -62)};
        return range.store(rest.apply(multiply_q31(dividend << headroom, reciprocal.mantissa)));
      });
}

Kernel float_floor_divide(const NodeView& node) {
  return map_pairs<float>(node, [](double left, double right) { return std::floor(left / right); });
}

Kernel float_floor_remainder(const NodeView& node) {
  return map_pairs<float>(node, [](float left, float right) {
    const float rest = std::fmod(left, right);
    return rest != 0 && (rest < 0) != (right < 0) ? rest + right : rest;
  });
}

Kernel float_power(const NodeView& node) {
  return map_pairs<float>(node, [](float base, float exponent) { return std::pow(base, exponent); });
}

template <class T>
Kernel angle(const NodeView& node) {
  return map_pairs<T>(node, [](T y, T x) { return std::atan2(y, x); });
}

/// One whose 8-bit form can fail is not called elementwise: a table of it would try divisors that never occur.
Operator declare_division(Op code, OptionTable options, std::vector<Variant> variants, bool is_elementwise) {
  return {
      .code = code,
      .options = std::move(options),
      .inputs = {2},
      .shape = broadcast_shape,
      .variants = std::move(variants),
      .traits = is_elementwise ? kElementwise : Traits{0},
      .min_version = [](const NodeView& node) { return node.op() == Op::DIV && broadcasts_past_rank_4(node) ? 2 : 1; }};
}

}  // namespace

[[gnu::cold]] std::vector<Operator> division_operators() {
  return {
      declare_division(Op::DIV, {29, {{0, opt::activation}}},
                       {{{f32}, {f32}, 1, float_divide},
                        {{i32}, {i32}, 1, int32_divide},
                        {{u8}, {u8}, 1, quantized_divide},
                        {{i8}, {i8}, 1, quantized_divide},
                        {{i16}, {i16}, 1, quantized_divide}},
                       true),
      with(kReadsAndWritesNumbers, with(kJumps, declare_division(Op::FLOOR_DIV, {65},
                                                                 {{{f32}, {f32}, 2, float_floor_divide},
                                                                  {{i32}, {i32}, 1, on_integers<floor_quotient>},
                                                                  {{i8}, {i8}, 3, on_integers<floor_quotient>},
                                                                  {{i16}, {i16}, 3, on_integers<floor_quotient>}},
                                                                 false))),
      with(kReadsAndWritesNumbers, with(kJumps, declare_division(Op::FLOOR_MOD, {72},
                                                                 {{{f32}, {f32}, 1, float_floor_remainder},
                                                                  {{i32}, {i32}, 1, on_integers<floor_remainder>},
                                                                  {{i64}, {i64}, 1, on_integers<floor_remainder>},
                                                                  {{i8}, {i8}, 2, on_integers<floor_remainder>},
                                                                  {{i16}, {i16}, 2, on_integers<floor_remainder>}},
                                                                 false))),
      declare_division(Op::POW, {56}, {{{f32}, {f32}, 1, float_power}, {{i32}, {i32}, 1, on_integers<integer_power>}},
                       true),
      declare_division(
          Op::ATAN2, {122},
          {{{f32}, {f32}, 1, angle<float>}, {{f64}, {f64}, 1, angle<double>}, {{f16}, {f16}, 1, via_float32}}, true),
  };
}

}  // namespace hone
