// Attention and rotary embeddings. Heads are [batch, head, position, depth].

#include <cmath>

#include "import/onnx/operator.h"

namespace hone::onnx {
namespace {

Term as_heads(const Call& call, const Term& x, std::string_view count) {
  require(x.rank() == 3 || x.rank() == 4, "its inputs must have rank 3 or 4");
  return x.rank() == 4 ? x : transpose(cut_heads(x, call.integer(count)), {0, 2, 1, 3});
}

/// What is added to the scores; absent if nothing is.
Term score_bias(const Call& call, const Term& queries, const Term& keys) {
  Term bias = call[3];
  require(!bias || bias.rank() > 0, "its mask is a scalar, and must have an axis of keys");
  const Term never = call.out.scalar(-kInfinity, queries.type());
  if (bias && bias.type() == DataType::kBool) bias = select(bias, 0, never);
  if (bias && bias.sizes().back() != keys.sizes()[2]) {
    const Term missing = shape_vector(keys, 2, 3) - shape_vector(bias, bias.rank() - 1);
    const Term cells = concat({call.out.ints(Ints(2 * bias.rank() - 1)), missing}, 0);
    bias = pad(bias, reshape(cells, Shape{-1, 2}), never);
  }
  const auto keep_only = [&](const Term& allowed) {
    const Term added = select(allowed, 0, never);
    bias = bias ? bias + added : added;
  };
  const Term places = range(size_of(keys, 2));
  Term first = call[4] ? size_of(call[4], 2) : call.out.scalar(0, kInt32);
  if (call[6]) {
    const Term filled = reshape(cast(call[6], kInt32), Shape{-1, 1, 1, 1});
    keep_only(less(places, filled));
    first = filled - size_of(queries, 2);
  }
  const Term lag = expand_dims(range(size_of(queries, 2)), 1) + first - places;
  const auto left = static_cast<double>(call.integer("left_window_size", -1));
  const auto right = static_cast<double>(call.flag("is_causal") ? 0 : call.integer("right_window_size", -1));
  if (left >= 0) keep_only(binary(Op::LESS_EQUAL, lag, left));
  if (right >= 0) keep_only(binary(Op::GREATER_EQUAL, lag, -right));
  return bias;
}

Results attention(const Call& call) {
  const Term queries = as_heads(call, call[0], "q_num_heads");
  Term keys = as_heads(call, call[1], "kv_num_heads");
  Term values = as_heads(call, call[2], "kv_num_heads");
  if (call[4]) keys = concat({call[4], keys}, 2);
  if (call[5]) values = concat({call[5], values}, 2);
  require(call.has("scale") || queries.size(3) > 0, "the depth of a head must be known");
  const float scale = call.real("scale", 1 / std::sqrt(static_cast<float>(queries.size(3))));
  const double cap = call.real("softcap", 0);

  // The forms of the scores that qk_matmul_output_mode counts.
  Terms scores = {matmul(queries, move_axis(repeat_heads(keys, queries.size(1)), 3, 2)) * scale};
  scores.push_back(cap > 0 ? unary(Op::TANH, scores[0] / cap) * cap : scores[0]);
  const Term bias = score_bias(call, queries, keys);
  scores.push_back(bias ? scores[1] + bias : scores[1]);
  scores.push_back(softmax(Op::SOFTMAX, scores[2], -1));
  Term result = matmul(scores[3], repeat_heads(values, queries.size(1)));
  if (call[3] || call[6] || call.integer("left_window_size", -1) >= 0) {
    // A query that may see no key gives zeros.
    const Term sees_none = equal(reduce(Op::REDUCE_MAX, bias, {-1}, true), -kInfinity);
    scores[3] = select(sees_none, 0, scores[3]);
    result = select(sees_none, 0, result);
  }
  if (call[0].rank() == 3) result = merge_axes(transpose(result, {0, 2, 1, 3}), 2, 4);
  return Terms{result, keys, values, scores[resolve_axis(call.integer("qk_matmul_output_mode", 0), 4)]};
}

Term flex_attention(const Call& call) {
  const auto modified = [&](std::string_view name, const Term& x) {
    const Terms results = call.has(name) ? call.translate(call.graph(name), {x}) : Terms{x};
    require(results.size() == 1, "its {} must have one output", name);
    return results[0];
  };
  const Term queries = call[0];
  require(queries.rank() == 4 && (call.has("scale") || queries.size(3) > 0),
          "its queries must have rank 4, and a known depth");
  const double scale = call.has("scale") ? call.real("scale", 1) : 1 / std::sqrt(queries.size(3));
  const Term scores = matmul(queries, move_axis(repeat_heads(call[1], queries.size(1)), 3, 2)) * scale;
  const Term weights = modified("prob_mod", softmax(Op::SOFTMAX, modified("score_mod", scores), -1));
  return matmul(cast(weights, queries.type()), repeat_heads(call[2], queries.size(1)));
}

Term rotary_embedding(const Call& call) {
  const bool has_heads = call[0].rank() == 4;
  const Term x = has_heads ? call[0] : cut_heads(call[0], call.integer("num_heads"));
  const std::int64_t depth = call.flag("rotary_embedding_dim") ? call.integer("rotary_embedding_dim") : x.size(3);
  require(depth > 0, "the depth of a head must be known");
  const auto angles = [&](const Term& table) {
    return expand_dims(call[3] ? gather(table, call[3], 0) : table, has_heads ? 1 : 2);
  };
  const Term cosines = angles(call[1]);
  const Term sines = angles(call[2]);
  const bool interleaves = call.flag("interleaved");
  const Term real = interleaves ? slice(x, 3, 0, depth, 2) : slice(x, 3, 0, depth / 2);
  const Term imaginary = interleaves ? slice(x, 3, 1, depth, 2) : slice(x, 3, depth / 2, depth);
  const Terms halves = {real * cosines - imaginary * sines, real * sines + imaginary * cosines};
  const Term turned = interleaves ? merge_axes(stack(halves, 4), 3, 5) : concat(halves, 3);
  const Term whole = concat({turned, slice(x, 3, depth, kToEnd)}, 3);
  return has_heads ? whole : merge_axes(whole, 2, 4);
}

}  // namespace

Term cut_heads(const Term& x, std::int64_t heads) {
  require(heads > 0 && x.size(2) > 0, "needs a number of heads, and a known depth");
  return split_axis(x, 2, {heads, x.size(2) / heads});
}

Term repeat_heads(const Term& x, std::int32_t heads) {
  if (x.size(1) == heads) return x;
  require(x.size(1) > 0 && heads > 0 && heads % x.size(1) == 0, "its numbers of heads must be known, and divide");
  return gather(x, range(x.emitter().scalar(heads, kInt32)) / (heads / x.size(1)), 1);  // NOLINT(*-integer-division)
}

Translations attention_translations() {
  return {{"Attention", attention},
          {"ai.onnx.preview.FlexAttention", flex_attention},
          {"RotaryEmbedding", rotary_embedding}};
}

}  // namespace hone::onnx
