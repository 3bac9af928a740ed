#include "import/onnx/operator.h"
#include "ops/schema/option_keys.h"

namespace hone::onnx {
namespace {

using enum Op;

Term scale_and_shift(Term x, const Term& scales, const Term& shifts) {
  if (scales) x = x * scales;
  return shifts ? x + shifts : x;
}

Term by_channel(const Term& x, const Term& scales, const Term& shifts) {
  return x * along_channels(scales, x.rank()) + along_channels(shifts, x.rank());
}

struct Normalized {
  Term values;
  Term mean;
  Term inverse_deviation;
};

Normalized normalize(const Call& call, const Term& x, const Ints& axes, bool centres = true, float epsilon = 1e-5F) {
  const Term mean = centres ? reduce(MEAN, x, axes, true) : Term();
  const Term centred = centres ? x - mean : x;
  const Term inverse = unary(RSQRT, reduce(MEAN, centred * centred, axes, true) + call.real("epsilon", epsilon));
  return {centred * inverse, mean, inverse};
}

/// By the batch's own statistics, as PyTorch exports a norm that tracks none.
Results batch_norm_of_batch(const Call& call) {
  Ints axes = count_from(1, call[0].rank());
  axes.at(0) = 0;
  const Normalized result = normalize(call, call[0], axes);
  const Term centred = call[0] - result.mean;
  const auto tracked = [momentum = call.real("momentum", 0.9F)](const Term& old, const Term& fresh) {
    return old * momentum + as_vector(fresh) * (1 - momentum);
  };
  return Terms{by_channel(result.values, call[1], call[2]), tracked(call[3], result.mean),
               tracked(call[4], reduce(MEAN, centred * centred, axes, true))};
}

Results batch_norm(const Call& call) {
  require(call[0].rank() >= 2 || !call.flag("training_mode"), "its input has no channels");
  if (call.flag("training_mode")) return batch_norm_of_batch(call);
  require(!call.wants(1), "training is not supported");
  const Term scales = call[1] / unary(SQRT, call[4] + call.real("epsilon", 1e-5F));
  const Term shifts = call[2] - call[3] * scales;
  return call.flag("spatial", true) ? by_channel(call[0], scales, shifts) : call[0] * scales + shifts;
}

Term instance_norm(const Call& call) {
  return by_channel(normalize(call, call[0], count_from(2, call[0].rank())).values, call[1], call[2]);
}

Term group_norm(const Call& call) {
  const Term x = call[0];
  const Term groups =
      split_axis(x, 1,
                 {call.integer("num_groups"),
                  x.size(1) > 0 ? x.size(1) / std::max<std::int64_t>(call.integer("num_groups"), 1) : -1});
  const Term values = normalize(call, groups, count_from(2, groups.rank())).values;
  // Before opset 21, each group has one scale.
  if (call.opset < 21) return reshape(by_channel(values, call[1], call[2]), shape_vector(x));
  return by_channel(reshape(values, shape_vector(x)), call[1], call[2]);
}

Results layer_norm(const Call& call, bool centres) {
  const int rank = call[0].rank();
  const Normalized result =
      normalize(call, call[0], count_from(resolve_axis(call.integer("axis", -1), rank), rank), centres);
  const Term y = scale_and_shift(result.values, call[1], call[2]);
  return centres ? Terms{y, result.mean, result.inverse_deviation} : Terms{y, result.inverse_deviation};
}

Results skip_layer_norm(const Call& call, bool centres) {
  const Term bias = call[centres ? 4 : 3];
  const Term sum = bias ? call[0] + bias + call[1] : call[0] + call[1];
  const Normalized result = normalize(call, sum, {-1}, centres, 1e-12F);
  return Terms{scale_and_shift(result.values, call[2], centres ? call[3] : Term()), result.mean,
               result.inverse_deviation, sum};
}

/// ONNX Runtime's form, for diffusion models, which may add a skip and a bias first.
Results fused_group_norm(const Call& call) {
  const int channels = call.flag("channels_last", true) ? -1 : 1;
  Term sum = move_axis(call[0], channels, -1);
  if (call[3])
    sum = sum + (call[3].rank() == 2 ? expand_dims(expand_dims(call[3], 1), 1) : move_axis(call[3], channels, -1));
  if (call[4]) sum = sum + call[4];
  Call plain = call.with({move_axis(sum, -1, 1), call[1], call[2]}).with("num_groups", call.integer("groups"));
  plain.opset = 21;
  const Term y = move_axis(group_norm(plain), 1, channels);
  return Terms{call.flag("activation") ? y * unary(LOGISTIC, y) : y, move_axis(sum, -1, channels)};
}

/// BERT's first layer. Its second output counts each sentence's tokens.
Results embed_layer_norm(const Call& call) {
  const Term positions = call[8] ? call[8] : range(size_of(call[0], 1));
  Term sum = gather(call[2], call[0], 0) + gather(call[3], positions, 0);
  if (call[1] && call[4]) sum = sum + gather(call[4], call[1], 0);
  const Term counts = call[7] ? reduce(SUM, cast(equal(call[7], 1), kInt32), {1}, false)
                              : fill(shape_vector(call[0], 0, 1), call.out.scalar(0, kInt32));
  return Terms{scale_and_shift(normalize(call, sum, {-1}, true, 1e-12F).values, call[5], call[6]), counts, sum};
}

Term mean_variance_norm(const Call& call) {
  Ints axes = call.ints("axes", {0, 2, 3});
  if (axes.empty()) axes = count_from(0, call[0].rank());
  const Term centred = call[0] - reduce(MEAN, call[0], axes, true);
  return centred / (unary(SQRT, reduce(MEAN, centred * centred, axes, true)) + call.real("epsilon", 1e-9F));
}

Term lp_norm(const Call& call) {
  const Term x = call[0];
  const Ints axes = {call.integer("axis", -1)};
  const std::int64_t order = call.integer("p", 2);
  require(order == 1 || order == 2, "p must be 1 or 2, not {}", order);
  const Term norm = order == 1 ? reduce(SUM, unary(ABS, x), axes, true) : unary(SQRT, reduce(SUM, x * x, axes, true));
  return x / select(equal(norm, 0), 1, norm);
}

/// As a pool along the channels. LiteRT's own operator has only odd windows, and its reference kernel a wrong one.
Term local_response_norm(const Call& call) {
  const Term x = move_axis(call[0], 1, -1);
  const std::int32_t window = to_size(call.integer("size"));
  require(window > 0, "its size must be above 0");
  const Term squares = pad(merge_axes(x * x, 0, x.rank() - 1), 1, (window - 1) / 2, window / 2);
  Options options;
  options.set(opt::padding, Padding::kValid)
      .set(opt::stride_h, 1)
      .set(opt::stride_w, 1)
      .set(opt::filter_h, 1)
      .set(opt::filter_w, window);
  const Term means = call.out.apply(AVERAGE_POOL_2D, {expand_dims(expand_dims(squares, 0), -1)}, options);
  const Term base = reshape(means, shape_vector(x)) * call.real("alpha", 1e-4F) + call.real("bias", 1);
  return move_axis(x * binary(POW, base, -call.real("beta", 0.75F)), -1, 1);
}

}  // namespace

Translations normalization_translations() {
  using C = const Call&;
  return {
      {"BatchNormalization", batch_norm},
      {"InstanceNormalization", instance_norm},
      {"GroupNormalization", group_norm},
      {"LayerNormalization", [](C call) { return layer_norm(call, true); }},
      {"RMSNormalization", [](C call) { return layer_norm(call, false); }},
      {"SimplifiedLayerNormalization", [](C call) { return layer_norm(call, false); }},
      {"com.microsoft.SkipLayerNormalization", [](C call) { return skip_layer_norm(call, true); }},
      {"com.microsoft.SkipSimplifiedLayerNormalization", [](C call) { return skip_layer_norm(call, false); }},
      {"com.microsoft.EmbedLayerNormalization", embed_layer_norm},
      {"com.microsoft.GroupNorm", fused_group_norm},
      {"com.microsoft.SkipGroupNorm", fused_group_norm},
      {"MeanVarianceNormalization", mean_variance_norm},
      {"LpNormalization", lp_norm},
      {"LRN", local_response_norm},
  };
}

}  // namespace hone::onnx
