// The layers of models that keep a state in place of a growing cache.

#include <cmath>

#include "import/onnx/operator.h"
#include "passes/builder/scan.h"

namespace hone::onnx {
namespace {

Results linear_attention(const Call& call) {
  const std::string_view rule = call.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const std::int32_t key_heads = to_size(call.integer("kv_num_heads"));
  const std::int32_t heads = call.flag("v_num_heads") ? to_size(call.integer("v_num_heads")) : key_heads;
  const std::int32_t readers = std::max(to_size(call.integer("q_num_heads")), heads);
  // [time, batch, head, depth]
  const auto by_time = [](const Term& x, std::int64_t count) { return transpose(cut_heads(x, count), {1, 0, 2, 3}); };
  const Term queries = by_time(call[0], call.integer("q_num_heads"));
  const Term keys = by_time(call[1], key_heads);
  const Term values = by_time(call[2], heads);
  const Term decays = rule.starts_with("gated") ? exp(by_time(call[4], heads)) : Term();
  const Term rates = rule.ends_with("delta") ? by_time(call[5], call[5].size(2)) : Term();
  const Term sizes = concat({shape_vector(values, 1, 3), shape_vector(keys, 3), shape_vector(values, 3)}, 0);
  const double scale = call.real("scale", 0) != 0 ? call.real("scale", 0) : 1 / std::sqrt(keys.size(3));
  const Term start = call[3] ? call[3] : fill(sizes, call.out.scalar(0, values.type()));
  const Terms results = scan(size_of(keys, 0), {start}, [&](const Term& time, const Terms& now) {
    const Term key = repeat_heads(element_at(keys, time), heads);
    Term state = decays ? now[0] * expand_dims(element_at(decays, time), 3) : now[0];
    Term value = expand_dims(element_at(values, time), 2);
    if (rates) value = (value - matmul(expand_dims(key, 2), state)) * expand_dims(element_at(rates, time), 3);
    state = reshape(state + expand_dims(key, 3) * value, sizes);
    const Term read =
        matmul(expand_dims(repeat_heads(element_at(queries, time), readers), 2), repeat_heads(state, readers));
    Terms next = {
        state,
        reshape(read,
                concat({shape_vector(values, 1, 2), call.out.ints({std::int64_t{readers} * values.size(3)})}, 0))};
    if (call.wants(2)) next.push_back(state);
    return next;
  });
  return Terms{move_axis(results[1], 0, 1) * scale, results[0], call.wants(2) ? move_axis(results[2], 0, 1) : Term()};
}

Results causal_convolution(const Call& call) {
  const Term x = call[0];
  require(x.rank() == 3 && call[1].rank() == 3 && call[1].size(2) > 0,
          "its input and weights must have rank 3, and a known window");
  const std::int64_t dilation = to_size(call.integer("dilation", 1));
  const std::int64_t history = (call[1].size(2) - 1) * dilation;
  const Term all = call[3] ? concat({call[3], x}, 2) : pad(x, 2, history, 0);
  const Term state = slice(all, {{2, size_of(x, 2), call.out.ints({kToEnd})}});
  if (x.size(2) == 0) return Terms{x, state};
  const Term y = translate_as(
      "Conv", call.with({all, call[1], call[2]}).with("group", call[1].size(0)).with("dilations", dilation));
  const bool is_plain = call.choice("activation", {"none", "silu", "swish"}) == "none";
  return Terms{is_plain ? y : y * unary(Op::LOGISTIC, y),
               reshape(state, concat({shape_vector(x, 0, 2), call.out.ints({history})}, 0))};
}

}  // namespace

Translations linear_attention_translations() {
  return {
      {"LinearAttention", linear_attention},
      {"CausalConvWithState", causal_convolution},
  };
}

}  // namespace hone::onnx
