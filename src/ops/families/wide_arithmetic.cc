#include "ops/families/wide_arithmetic.h"

#include <cmath>
#include <limits>
#include <map>

#include "ops/families/run_only.h"
#include "ops/layout/strided_walk.h"
#include "ops/reference/elementwise.h"
#include "ops/reference/integer_division.h"
#include "ops/reference/matrix_product.h"
#include "ops/reference/reduction.h"
#include "ops/schema/registry.h"

namespace hone {
namespace {

using namespace types;
using enum Op;

struct Widened {
  Op op;
};

Op op_of(const NodeView& node) { return node.node().annotations.find<Widened>()->op; }

/// CUSTOM is Erf.
double function_of(Op op, double x) {
  switch (op) {
    // clang-format off
    case NEG: return -x;
    case ABS: return std::abs(x);
    case SQUARE: return x * x;
    case SQRT: return std::sqrt(x);
    case RSQRT: return 1 / std::sqrt(x);
    case EXP: return std::exp(x);
    case LOG: return std::log(x);
    case SIN: return std::sin(x);
    case COS: return std::cos(x);
    case TANH: return std::tanh(x);
    case LOGISTIC: return 1 / (1 + std::exp(-x));
    case ELU: return x < 0 ? std::expm1(x) : x;
    case FLOOR: return std::floor(x);
    case CEIL: return std::ceil(x);
    case ROUND: return std::nearbyint(x);
    default: return std::erf(x);
      // clang-format on
  }
}

template <class T>
T pair_of(Op op, T left, T right) {
  if (op == ADD || op == SUM || op == MEAN) return left + right;
  if (op == SUB) return left - right;
  if (op == MUL || op == REDUCE_PROD) return left * right;
  if (op == MAXIMUM || op == REDUCE_MAX) return left > right || std::isnan(left) ? left : right;
  if (op == MINIMUM || op == REDUCE_MIN) return left < right || std::isnan(left) ? left : right;
  if constexpr (std::is_floating_point_v<T>) {
    if (op == POW) return std::pow(left, right);
    if (op != FLOOR_MOD) return op == DIV ? left / right : std::floor(left / right);
    const T rest = std::fmod(left, right);
    return rest != 0 && (rest < 0) != (right < 0) ? rest + right : rest;
  } else {
    require(right != 0, "divides by zero");
    return op == FLOOR_MOD ? left % right : left / right;
  }
}

template <class T>
bool holds(Op op, T left, T right) {
  if (op == EQUAL || op == NOT_EQUAL) return (left == right) == (op == EQUAL);
  if (op == LESS || op == LESS_EQUAL) return op == LESS ? left < right : left <= right;
  return op == GREATER ? left > right : left >= right;
}

Kernel function(const NodeView& node) {
  return map_elements<double>(node, [op = op_of(node)](double x) { return function_of(op, x); });
}

template <class T>
Kernel arithmetic(const NodeView& node) {
  return map_pairs<T>(node, [op = op_of(node)](T left, T right) { return pair_of(op, left, right); });
}

template <class T>
Kernel comparison(const NodeView& node) {
  return map_pairs<T, std::uint8_t>(node, [op = op_of(node)](T left, T right) { return holds(op, left, right); });
}

Kernel signed_division(const NodeView& node) {
  const Op op = op_of(node);
  return map_integer_pairs(node, op == POW ? integer_power : op == DIV ? truncated_quotient : floor_quotient);
}

Kernel from_unsigned(const NodeView& node) { return map_elements<std::uint64_t, double>(node, std::identity()); }

Kernel to_unsigned(const NodeView& node) {
  return map_elements<double, std::uint64_t>(node, [](double x) {
    return x >= 0x1p64 ? std::numeric_limits<std::uint64_t>::max() : static_cast<std::uint64_t>(x > 0 ? x : 0);
  });
}

Kernel reduction(const NodeView& node) {
  const Op op = op_of(node);
  const double start = op == REDUCE_MAX ? -HUGE_VAL : op == REDUCE_MIN ? HUGE_VAL : op == REDUCE_PROD ? 1 : 0;
  return [=, walk = reduction_walk(node), count = node.output().elements(),
          divisor = static_cast<double>(op == MEAN ? reduced_count(node) : 1)](const Operands& io) {
    const std::span totals(io.out<double>(), count);
    std::ranges::fill(totals, start);
    walk.for_each([&](const auto& at) { totals[at[1]] = pair_of(op, totals[at[1]], io.in<double>(0)[at[0]]); });
    for (double& total : totals) total /= divisor;
  };
}

Kernel product(const NodeView& node) {
  require(!node.option(opt::adjoint_left) && !node.option(opt::adjoint_right), "adjoints are not supported");
  const Shape& shape = node.output().shape;
  Strides left = broadcast_strides(node.input(0).shape, rank_of(shape));
  Strides right = broadcast_strides(node.input(1).shape, rank_of(shape));
  left.back() = right.end()[-2] = 0;
  return [walk = StridedWalk<2>(shape, {left, right}), depth = std::int64_t{node.input(0).shape.back()},
          columns = shape.back()](const Operands& io) {
    auto* sum = io.out<double>();
    walk.for_each([&](const auto& at) {
      *sum = 0;
      for (std::int64_t step = 0; step < depth; ++step)
        *sum += io.in<double>(0)[at[0] + step] * io.in<double>(1)[at[1] + step * columns];
      ++sum;
    });
  };
}

struct Declared {
  std::string name;
  Operator wide;
};

std::map<Op, Declared> declare_all() {
  std::map<Op, Declared> all;
  const auto declare = [&](std::initializer_list<Op> ops, const std::vector<Variant>& variants) {
    for (const Op op : ops) {
      const Node plain{.op = op, .custom_name = std::string(op == CUSTOM ? kErf : "")};
      const Operator& narrow = *find_operator(plain);
      auto& [name, wide] = all[op];
      name = "64-bit " + op_name(plain);
      wide.custom_name = name;
      wide.options = narrow.options;
      wide.inputs = narrow.inputs;
      wide.shape = narrow.shape;
      wide.variants.insert(wide.variants.end(), variants.begin(), variants.end());
    }
  };
  declare({NEG, ABS, SQUARE, SQRT, RSQRT, EXP, LOG, SIN, COS, TANH, LOGISTIC, ELU, FLOOR, CEIL, ROUND, CUSTOM},
          {{{f64}, {f64}, 1, function}});
  declare({ADD, SUB, MUL, DIV, FLOOR_DIV, FLOOR_MOD, MAXIMUM, MINIMUM},
          {{{f64}, {f64}, 1, arithmetic<double>}, {{u64}, {u64}, 1, arithmetic<std::uint64_t>}});
  declare({POW}, {{{f64}, {f64}, 1, arithmetic<double>}});
  declare({DIV, FLOOR_DIV, POW}, {{{i64}, {i64}, 1, signed_division}});
  declare({EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL},
          {{{f64}, {boolean}, 1, comparison<double>}, {{u64}, {boolean}, 1, comparison<std::uint64_t>}});
  declare({CAST}, {{{u64}, {f64}, 1, from_unsigned}, {{f64}, {u64}, 1, to_unsigned}});
  declare({SUM, MEAN, REDUCE_PROD, REDUCE_MAX, REDUCE_MIN}, {{{f64, i32}, {f64}, 1, reduction}});
  declare({BATCH_MATMUL}, {{{f64}, {f64}, 1, product}});
  return all;
}

}  // namespace

std::optional<Node> wide_node(const NodeView& node) {
  static const std::map<Op, Declared> all = declare_all();
  const auto found = all.find(node.op());
  if (found == all.end() || (node.op() == CUSTOM && node.node().custom_name != kErf) ||
      find_variant(found->second.wide, node) == nullptr)
    return std::nullopt;
  Node wide = declared_by(found->second.wide);
  wide.options = node.node().options;
  wide.annotations.set(Widened{node.op()});
  return wide;
}

std::optional<Op> widened_operator(const Node& node) {
  const auto* widened = node.annotations.find<Widened>();
  return widened != nullptr ? std::optional(widened->op) : std::nullopt;
}

}  // namespace hone
