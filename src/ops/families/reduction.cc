// Means, sums, products and extremes over the axes that input 1 lists.

#include "ops/reference/reduction.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "ops/layout/strided_walk.h"
#include "ops/reference/elementwise.h"
#include "ops/schema/operator.h"
#include "ops/schema/option_keys.h"

namespace hone {
namespace {

using namespace types;
using Kind = QuantizationRule::Kind;

Shapes reduced_shape(const ShapeContext& context) {
  const Shape& input = context.shape(0);
  const auto axes = context.ints(1);
  if (!axes) return {};
  const std::vector<bool> reduced = reduced_axes(*axes, rank_of(input));
  Shape shape;
  for (std::size_t axis = 0; axis < input.size(); ++axis) {
    if (!reduced[axis] || context.option(opt::keep_dims)) shape.push_back(reduced[axis] ? 1 : input[axis]);
  }
  return {shape};
}

template <class T, class Total, class Fold, class Finish>
Kernel reduce(const NodeView& node, Total start, Fold fold, const Finish& finish) {
  return [=, walk = reduction_walk(node),
          totals = std::vector<Total>(node.output().elements())](const Operands& io) mutable {
    std::fill(totals.begin(), totals.end(), start);
    walk.for_each_row([&, row = walk.row()](const auto& at) {
      const T* input = io.in<T>(0) + at[0];
      Total* total = totals.data() + at[1];
      if (row.steps[1] == 0) {
        *total = std::accumulate(input, input + row.size, *total, fold);
      } else {
        std::transform(total, total + row.size, input, total, fold);
      }
    });
    std::transform(totals.begin(), totals.end(), io.out<T>(), finish);
  };
}

using FinishInteger = std::function<std::int64_t(std::int64_t)>;

bool has_scale(const NodeView& node) { return element_size(node.output().type) <= 2 && node.input(0).is_quantized(); }

FinishInteger finish_sum(const NodeView& node) {
  const std::int64_t count = reduced_count(node);
  if (node.op() == Op::MEAN) {
    if (has_scale(node)) return QuantizedMean(node, count);
    return [count](std::int64_t sum) { return count == 0 ? 0 : sum / count; };
  }
  if (!has_scale(node)) return std::identity();
  return QuantizedTotal(node, count);
}

Kernel sum_or_mean(const NodeView& node) {
  if (node.output().type != DataType::kFloat32) {
    const auto add = [](std::int64_t sum, std::int64_t x) { return wrapping<std::plus<>>(sum, x); };
    return visit_type<std::int8_t, std::uint8_t, std::int16_t, std::int32_t, std::int64_t>(
        node.output().type, [&]<class T>(T) { return reduce<T>(node, std::int64_t{0}, add, finish_sum(node)); });
  }
  const auto divisor = static_cast<double>(node.op() == Op::MEAN ? reduced_count(node) : 1);
  return reduce<float>(node, 0.0, std::plus<>(), [divisor](double sum) { return sum / divisor; });
}

/// The product is scaled after every factor, by a share of the whole scaling, so that it stays in range.
Kernel quantized_product(const NodeView& node) {
  static constexpr std::int64_t kNoFactor = std::numeric_limits<std::int64_t>::min();
  const auto count = static_cast<double>(std::max<std::int64_t>(reduced_count(node), 1));
  const auto share = Multiplier::from(node.input(0).scale() / std::pow(double{node.output().scale()}, 1 / count));
  require(share.exponent < 15, "its input scale is too large for its output scale");
  const auto scale = [mantissa = std::min<std::int64_t>((std::int64_t{share.mantissa} + 0x8000) >> 16, 0x7FFF),
                      shift = 15 - share.exponent](std::int64_t x) {
    return saturate((x * mantissa + (std::int64_t{1} << (shift - 1))) >> shift);
  };
  const auto fold = [scale, zero = node.input(0).zero_point()](std::int64_t product, std::int64_t x) -> std::int64_t {
    return product == kNoFactor ? x - zero : scale(product * (x - zero));
  };
  const FinishInteger finish = [scale, one = saturate(std::llround(std::min(1 / node.output().scale(), 0x1p31F))),
                                range = OutputRange(node.output(), Activation::kNone)](std::int64_t product) {
    return range.store(product == kNoFactor ? one : scale(product));
  };
  return visit_type<std::int8_t, std::int16_t>(node.output().type,
                                               [&]<class T>(T) { return reduce<T>(node, kNoFactor, fold, finish); });
}

Kernel product(const NodeView& node) {
  if (node.output().type == DataType::kFloat32) return reduce<float>(node, 1.0F, std::multiplies<>(), std::identity());
  if (element_size(node.output().type) <= 2) return quantized_product(node);
  return visit_type<std::int32_t, std::int64_t>(node.output().type, [&]<class T>(T) {
    return reduce<T>(node, std::int64_t{1}, wrapping<std::multiplies<>>, std::identity());
  });
}

/// On BOOL the largest is "any", and the smallest "all".
template <bool kLargest>
Kernel extreme(const NodeView& node) {
  const auto with_start = [&]<class T>(T start, const auto& finish) {
    return reduce<T>(
        node, start, [](T best, T x) { return kLargest ? std::max(best, x) : std::min(best, x); }, finish);
  };
  if (node.output().type == DataType::kBool)
    return with_start(std::uint8_t{kLargest ? 0 : 1}, [](std::uint8_t x) { return x != 0; });
  return visit_number_type(node.output().type, [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    if constexpr (Limits::has_infinity) {
      return with_start(kLargest ? -Limits::infinity() : Limits::infinity(), std::identity());
    } else {
      return with_start(kLargest ? Limits::min() : Limits::max(), std::identity());
    }
  });
}

Operator declare_reduction(Op code, std::initializer_list<TypeVersion> versions, PrepareKernel kernel,
                           Kind kind = Kind::kFloatOnly) {
  return {.code = code,
          .options = {27, {{0, opt::keep_dims}}},
          .inputs = {2},
          .shape = reduced_shape,
          .variants = for_each_type(versions, {same, i32}, {same}, kernel),
          .quantization = {kind},
          .traits = kReduces};
}

constexpr TypeSet kPlain = f32 | i32 | i64;
constexpr Traits kExtreme = kHomogeneous | kKeepsExtreme | kSeeksExtreme;

}  // namespace

std::int64_t reduced_count(const NodeView& node) {
  return node.output().elements() == 0 ? 0 : node.input(0).elements() / node.output().elements();
}

StridedWalk<2> reduction_walk(const NodeView& node) {
  const Shape& input = node.input(0).shape;
  const std::vector<bool> reduced = reduced_axes(node.constant_ints(1), rank_of(input));
  Shape kept = input;
  for (std::size_t axis = 0; axis < input.size(); ++axis) {
    if (reduced[axis]) kept[axis] = 1;
  }
  return {input, {dense_strides(input), broadcast_strides(kept, rank_of(kept))}};
}

[[gnu::cold]] std::vector<Operator> reduction_operators() {
  return {
      with(kHomogeneous | kAverages,
           declare_reduction(Op::MEAN, {{kPlain | u8, 1}, {i8, 2}, {i16, 3}}, sum_or_mean, Kind::kFree)),
      with(kHomogeneous, declare_reduction(Op::SUM, {{kPlain | u8, 1}, {i8 | i16, 2}}, sum_or_mean, Kind::kFree)),
      declare_reduction(Op::REDUCE_PROD, {{kPlain, 1}, {i8 | i16, 2}}, product),
      with(kExtreme, declare_reduction(Op::REDUCE_MAX, {{kPlain | u8 | boolean, 1}, {i8, 2}, {i16, 3}}, extreme<true>,
                                       Kind::kPreserved)),
      with(kExtreme, declare_reduction(Op::REDUCE_MIN, {{kPlain | u8 | boolean, 1}, {i8, 2}, {i16, 3}}, extreme<false>,
                                       Kind::kPreserved)),
      declare_reduction(Op::REDUCE_ANY, {{boolean}}, extreme<true>),
      declare_reduction(Op::REDUCE_ALL, {{boolean}}, extreme<false>),
  };
}

}  // namespace hone
