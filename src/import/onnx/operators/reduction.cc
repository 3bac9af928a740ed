// Operators that sum, search or normalise along axes.

#include <algorithm>

#include "import/onnx/operator.h"
#include "ops/schema/tensor_keys.h"

namespace hone::onnx {
namespace {

using enum Op;

/// Applies one of TFLite's reductions along the node's axes.
using Reducer = std::function<Term(Op, const Term&)>;

Term as_float(const Term& x) { return cast(x, DataType::kFloat32); }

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
  const Term x = as_float(call[0]);
  const Ints axes = reduced_axes(call);
  const double largest = std::numeric_limits<float>::max();
  const Term peak = clamp(reduce(REDUCE_MAX, x, axes, true), -largest, largest);
  const Term result = unary(LOG, reduce(SUM, unary(EXP, x - peak), axes, true)) + peak;
  return cast(call.flag("keepdims", true) ? result : squeeze(result, axes), call[0].type());
}

Term find_extreme(Op op, const Term& x, std::int64_t axis) {
  Emitter& out = x.emitter();
  const Terms inputs = {is_float(x.type()) ? x : narrow(x), out.scalar(resolve_axis(axis, x.rank()), DataType::kInt32)};
  return out.apply(op, inputs, Options().set(opt::index_type, DataType::kInt64), DataType::kInt64);
}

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

Results top_k(const Call& call) {
  const std::int64_t axis = call.integer("axis", -1);
  const Term x = move_axis(call[0], axis, -1);
  const Term count = call[1] ? reshape(cast(call[1], DataType::kInt32), Shape())
                             : call.out.scalar(static_cast<double>(call.integer("k")), DataType::kInt32);
  const auto turn = [&](const Term& values) {
    if (call.flag("largest", true)) return values;
    return is_float(x.type()) ? -values : -1 - values;
  };
  require(x.type() != DataType::kUInt64, "UINT64 is not supported");
  const Term ranked = turn(is_float(x.type()) ? x : cast(x, DataType::kInt64));
  const Terms found = call.out.emit({.op = TOPK_V2}, {ranked, count}, {{ranked.type()}, {DataType::kInt32}});
  return Terms{move_axis(cast(turn(found[0]), x.type()), -1, axis),
               move_axis(cast(found[1], DataType::kInt64), -1, axis)};
}

Term cumulative_sum(const Call& call) {
  const Options options = Options().set(opt::exclusive, call.flag("exclusive")).set(opt::reverse, call.flag("reverse"));
  return call.out.apply(CUMSUM, {call[0], reshape(cast(call[1], DataType::kInt32), Shape())}, options);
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
  return as_float(
      equal(cast(expand_dims(find_extreme(ARG_MAX, x, axis), axis), DataType::kInt32), indices_along(x, axis)));
}

/// From log probabilities, the labels and the weights of the classes.
Term likelihood_loss(const Call& call, const Term& logarithms) {
  const Term is_ignored = call.has("ignore_index") ? equal(call[1], static_cast<double>(call.integer("ignore_index")))
                                                   : call.out.scalar(0, DataType::kBool);
  const Term labels = select(is_ignored, 0, call[1]);
  Call picking = call.with({logarithms, expand_dims(labels, 1)});
  const Attribute axis{.ints = {1}};
  picking.attributes["axis"] = &axis;
  const Term picked = select(is_ignored, 0, squeeze(translate_as("GatherElements", picking), {1}));
  const Term weights =
      select(is_ignored, 0, call[2] ? gather(call[2], labels, 0) : fill(shape_vector(labels), call.out.scalar(1)));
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
      reduction("ReduceL2", [](X x, R along) { return unary(SQRT, as_float(along(SUM, x * x))); }),
      reduction("ReduceLogSum", [](X x, R along) { return unary(LOG, as_float(along(SUM, x))); }),
      {"ReduceLogSumExp", log_sum_exp},
      argument("ArgMax", ARG_MAX),
      argument("ArgMin", ARG_MIN),
      {"TopK", top_k},
      {"CumSum", cumulative_sum},
      along_lines("Softmax", [](X x, int axis) { return softmax(SOFTMAX, x, axis); }),
      along_lines("LogSoftmax", [](X x, int axis) { return softmax(LOG_SOFTMAX, x, axis); }),
      along_lines("Hardmax", hard_max),
      {"NegativeLogLikelihoodLoss", [](const Call& call) { return likelihood_loss(call, call[0]); }},
      {"SoftmaxCrossEntropyLoss", cross_entropy},
  };
}

}  // namespace hone::onnx
