// A function as a formula in simpler ones. Quantised nodes come here by way of in_floats().

#include <cmath>
#include <numbers>
#include <numeric>

#include "ops/reference/elementwise.h"
#include "passes/builder/functions.h"
#include "passes/lowering.h"
#include "passes/targets/spellings.h"

namespace hone {
namespace {

using namespace build;  // NOLINT(*-using-namespace): the file is formulas.
using enum Op;

Term between(const Term& x, double low, double high) { return minimum(maximum(x, low), high); }

Term gelu(const Term& x, bool approximates) {
  const Term odd = approximates ? unary(TANH, x * (x * x * 0.044715 + 1) * std::sqrt(2 / std::numbers::pi))
                                : erf_formula(x / std::numbers::sqrt2);
  return x * 0.5 * (odd + 1);
}

/// For one constant exponent. A whole one takes negative bases too.
Term power(const Term& x, const Term& exponents) {
  constexpr double kMostFactors = 8;
  const std::optional<float> exponent = uniform_value(exponents.tensor());
  if (!exponent || !fits_into(exponents.tensor(), x.tensor())) return {};
  if (*exponent != std::floor(*exponent)) return exp(unary(LOG, x) * *exponent);
  if (*exponent == 0 || std::abs(*exponent) > kMostFactors) return {};
  Term product = x;
  for (int factors = 1; factors < static_cast<int>(std::abs(*exponent)); ++factors) product = product * x;
  return *exponent < 0 ? 1 / product : product;
}

Term select_as_stated(const Site& site) {
  Term condition = site[0];
  if (site.op() == SELECT) {
    while (site[0].rank() == 1 && condition.rank() < site[1].rank()) condition = expand_dims(condition, -1);
    return select(condition, site[1], site[2]);
  }
  if (site[1].type() == DataType::kBool)
    return either(both(condition, site[1]), both(unary(LOGICAL_NOT, condition), site[2]));
  // Integers wrap, so this is exact.
  if (is_float(site[1].type()) || site[1].tensor().is_quantized()) return {};
  return site[2] + cast(condition, site[1].type()) * (site[1] - site[2]);
}

Term one_hot(const Site& site) {
  const Term is_on = equal(expand_dims(site[0], -1), cast(range(as_scalar(site[1])), site[0].type()));
  return move_axis(select(is_on, site[2], site[3]), -1, site.node.option(opt::axis));
}

Term of_floats(const Site& site) {
  const Term& x = site[0];
  switch (site.op()) {
    case RELU_0_TO_1:
      return between(x, 0, 1);
    case RELU_N1_TO_1:
      return between(x, -1, 1);
    case HARD_SWISH:
      return x * clamp(x + 3, 0, 6) * (1.0 / 6);
    case GELU:
      return gelu(x, site.node.option(opt::approximate));
    case PRELU:
      return unary(RELU, x) + minimum(x, 0) * site[1];
    case CEIL:
      return -floor(-x);
    case SIGN:
      return as_real(less(0, x)) - as_real(less(x, 0));
    case POW:
      return power(x, site[1]);
    case REDUCE_MIN:
      return -site.out.apply(REDUCE_MAX, {-x, site[1]}, site.node.node().options);
    case LOG_SOFTMAX: {
      const Term lowered = x - reduce(REDUCE_MAX, x, {-1}, true);
      return lowered - unary(LOG, reduce(SUM, exp(lowered), {-1}, true));
    }
    case L2_POOL_2D:
      return activate(sqrt(site.out.apply(AVERAGE_POOL_2D, {x * x},
                                          Options(site.node.node().options).set(opt::activation, Activation::kNone))),
                      site.node.option(opt::activation));
    default:
      return {};
  }
}

Term of_any_type(const Site& site) {
  const Term& x = site[0];
  switch (site.op()) {
    case NEG:
      return 0 - x;
    case ABS:
      return maximum(x, 0 - x);
    case SQUARED_DIFFERENCE:
      return (x - site[1]) * (x - site[1]);
    case MAXIMUM:
      return select(less(x, site[1]), site[1], x);
    case MINIMUM:
      return select(less(site[1], x), site[1], x);
    case ADD_N:
      return std::accumulate(site.inputs.begin() + 1, site.inputs.end(), x,
                             [](const Term& sum, const Term& next) { return sum + next; });
    case REDUCE_ANY:
    case REDUCE_ALL:
      return less(0.5, site.out.apply(site.op() == REDUCE_ANY ? REDUCE_MAX : REDUCE_MIN, {as_real(x), site[1]},
                                      site.node.node().options));
    case ONE_HOT:
      return one_hot(site);
    case FILL:
      return broadcast_to(site[1], x);
    case ZEROS_LIKE:
      return fill(shape_vector(x), site.out.scalar(0, x.type()));
    default:
      return {};
  }
}

}  // namespace

Terms as_formula(const Site& site) {
  if (is_one_of(site.op(), {SELECT, SELECT_V2})) return {select_as_stated(site)};
  if (site.inputs.empty() || !site[0] || site[0].tensor().is_quantized() || site.node.output().is_quantized())
    return {};
  const Term real = site[0].type() == DataType::kFloat32 ? of_floats(site) : Term();
  return {real ? real : of_any_type(site)};
}

}  // namespace hone
