// Operators that sum, search or normalise along axes.

#include <algorithm>

#include "import/formulas/ordering.h"
#include "import/onnx/operator.h"

namespace hone::onnx {
namespace {

using enum Op;

/// Applies one of TFLite's reductions along the node's axes.
using Reducer = std::function<Term(Op, const Term&)>;

Ints reduced_axes(const Call& call) {
  const Ints axes = call.list("axes", 1);
  return axes.empty() && !call.flag("noop_with_empty_axes") ? count_from(0, call[0].rank()) : axes;
}

Translation reduction(std::string_view name, Term (*formula)(const Term&, const Reducer&)) {
  return {name, [formula](const Call& call) {
            const Reducer along = [&](Op op, const Term& x) {
              return reduce(op, x, reduced_axes(call), call.flag("keepdims", true));
            };
            return cast(formula(call[0], along), call[0].type());
          }};
}

/// The extreme of no floats is infinite here, and the largest float in TFLite.
Term extreme(Op op, const Term& x, const Reducer& along) {
  Term result = along(op, x);
  if (element_count(x.shape()) != 0 || (!is_float(x.type()) && x.type() != DataType::kBool)) {
    require(element_count(x.shape()) != 0 || bit_width(x.type()) >= 32, "empty narrow integers are not supported");
    return result;
  }
  const double of_floats = op == REDUCE_MAX ? -kInfinity : kInfinity;
  return fill(shape_vector(result),
              x.emitter().scalar(is_float(x.type()) ? of_floats : (op == REDUCE_MAX ? 0 : 1), x.type()));
}

Term log_sum_exp(const Call& call) {
  const Term x = as_real(call[0]);
  const Ints axes = reduced_axes(call);
  const double largest =
      x.type() == DataType::kFloat64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
  const Term peak = clamp(reduce(REDUCE_MAX, x, axes, true), -largest, largest);
  const Term result = unary(LOG, reduce(SUM, unary(EXP, x - peak), axes, true)) + peak;
  return cast(call.flag("keepdims", true) ? result : squeeze(result, axes), call[0].type());
}

Term find_extreme(Op op, const Term& x, std::int64_t axis) { return arg_extreme(op, x, axis, kInt64); }

Translation argument(std::string_view name, Op op) {
  return {name, [op](const Call& call) {
            const Term x = call[0];
            const std::int64_t axis = call.integer("axis", 0);
            const Term index = call.flag("select_last_index") ? cast(size_of(x, axis) - 1, DataType::kInt64) -
                                                                    find_extreme(op, reverse(x, axis), axis)
                                                              : find_extreme(op, x, axis);
            return call.flag("keepdims", true) ? expand_dims(index, axis) : index;
          }};
}

Results take_top(const Call& call) {
  const std::int64_t axis = call.integer("axis", -1);
  const Term x = move_axis(call[0], axis, -1);
  const Term count = call[1] ? reshape(cast(call[1], DataType::kInt32), Shape())
                             : call.out.scalar(static_cast<double>(call.integer("k")), DataType::kInt32);
  const Terms found = top_k(x, count, call.flag("largest", true));
  return Terms{move_axis(found[0], -1, axis), move_axis(cast(found[1], kInt64), -1, axis)};
}

Running stated_run(const Call& call) {
  return {static_cast<std::int64_t>(std::clamp<double>(call.number(1, "axis", 0), -kToEnd, kToEnd)),
          call.flag("exclusive"), call.flag("reverse")};
}

Term log_cumulative_sum_exp(const Call& call) {
  return running(call[0], {call.integer("axis", 0)}, -kInfinity, [](const Term& left, const Term& right) {
    // Equal infinities have no difference, and NaN must pass from either side.
    const Term gap = select(equal(left, right), 0, abs(left - right));
    return select(less(left, right), right, left) + log1p(exp(-gap));
  });
}

/// The bias is laid out along the axes before those of the softmax, or else repeats along them.
Term bias_softmax(const Call& call) {
  const Term x = call[0];
  const Term rows = merge_axes(x, resolve_axis(call.integer("axis", 1), x.rank()), x.rank());
  const Term biases = reshape(call[1], concat({call.out.ints({-1}), shape_vector(rows, rows.rank() - 1)}, 0));
  const Term lines = merge_axes(rows, 0, rows.rank() - 1);
  const Term places = range(size_of(lines, 0));
  const Term count = size_of(biases, 0);
  const Term chosen = call.flag("is_inner_broadcast") ? places / (size_of(lines, 0) / count) : floor_mod(places, count);
  return reshape(softmax(SOFTMAX, lines + gather(biases, chosen, 0), 1), shape_vector(x));
}

/// Until opset 13 these take all axes from theirs on as one.
Translation along_lines(std::string_view name, Term (*function)(const Term&, int axis)) {
  return {name, [function](const Call& call) {
            const Term x = call[0];
            const int axis = resolve_axis(call.integer("axis", call.opset < 13 ? 1 : -1), x.rank());
            if (call.opset >= 13) return function(x, axis);
            return reshape(function(merge_axes(x, axis, x.rank()), axis), shape_vector(x));
          }};
}

Term hard_max(const Term& x, int axis) {
  return cast(equal(expand_dims(arg_extreme(ARG_MAX, x, axis, kInt32), axis), indices_along(x, axis)), x.type());
}

/// From log probabilities, the labels and the weights of the classes.
Term likelihood_loss(const Call& call, const Term& logarithms) {
  const Term is_ignored = call.has("ignore_index") ? equal(call[1], static_cast<double>(call.integer("ignore_index")))
                                                   : call.out.scalar(0, DataType::kBool);
  const Term labels = select(is_ignored, 0, call[1]);
  const Call picking = call.with({logarithms, expand_dims(labels, 1)}).with("axis", 1);
  const Term picked = select(is_ignored, 0, squeeze(translate_as("GatherElements", picking), {1}));
  const Term weights =
      select(is_ignored, 0,
             call[2] ? gather(call[2], labels, 0) : fill(shape_vector(labels), call.out.scalar(1, picked.type())));
  Term losses = -picked * weights;
  const std::string_view how = call.choice("reduction", {"mean", "sum", "none"});
  const auto total = [](const Term& x) { return reduce(SUM, x, count_from(0, x.rank()), false); };
  if (how == "none") return losses;
  return how == "sum" ? total(losses) : total(losses) / total(weights);
}

Results cross_entropy(const Call& call) {
  const Term logarithms = softmax(LOG_SOFTMAX, call[0], 1);
  return Terms{likelihood_loss(call, logarithms), logarithms};
}

}  // namespace

Translations reduction_translations() {
  using X = const Term&;
  using R = const Reducer&;
  return {
      reduction("ReduceSum", [](X x, R along) { return along(SUM, x); }),
      reduction("ReduceMean", [](X x, R along) { return along(MEAN, x); }),
      reduction("ReduceProd", [](X x, R along) { return along(REDUCE_PROD, x); }),
      reduction("ReduceMax", [](X x, R along) { return extreme(REDUCE_MAX, x, along); }),
      reduction("ReduceMin", [](X x, R along) { return extreme(REDUCE_MIN, x, along); }),
      reduction("ReduceSumSquare", [](X x, R along) { return along(SUM, x * x); }),
      reduction("ReduceL1", [](X x, R along) { return along(SUM, unary(ABS, x)); }),
      reduction("ReduceL2", [](X x, R along) { return unary(SQRT, as_real(along(SUM, x * x))); }),
      reduction("ReduceLogSum", [](X x, R along) { return unary(LOG, as_real(along(SUM, x))); }),
      {"ReduceLogSumExp", log_sum_exp},
      argument("ArgMax", ARG_MAX),
      argument("ArgMin", ARG_MIN),
      {"TopK", take_top},
      {"CumSum", [](const Call& call) { return running_sum(call[0], stated_run(call)); }},
      {"CumProd",
       [](const Call& call) {
         return running(call[0], stated_run(call), 1, [](X left, X right) { return left * right; });
       }},
      {"LogCumSumExp", log_cumulative_sum_exp},
      {"com.microsoft.BiasSoftmax", bias_softmax},
      along_lines("Softmax", [](X x, int axis) { return softmax(SOFTMAX, x, axis); }),
      along_lines("LogSoftmax", [](X x, int axis) { return softmax(LOG_SOFTMAX, x, axis); }),
      along_lines("Hardmax", hard_max),
      {"NegativeLogLikelihoodLoss", [](const Call& call) { return likelihood_loss(call, call[0]); }},
      {"SoftmaxCrossEntropyLoss", cross_entropy},
  };
}

}  // namespace hone::onnx
