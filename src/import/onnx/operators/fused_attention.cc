// The attention that ONNX Runtime's optimiser and quantiser write for BERT, ViT, GPT-2 and Whisper.

#include <cmath>

#include "import/onnx/operator.h"

namespace hone::onnx {
namespace {

/// [batch, head, position, depth]. One of rank 4 is that already.
Term heads_of(const Call& call, const Term& x) {
  return x.rank() == 4 ? x : transpose(cut_heads(x, call.integer("num_heads")), {0, 2, 1, 3});
}

/// Which keys a query may see, for broadcasting to [batch, head, query, key]. A vector has the ends, and then perhaps
/// the starts.
Term visible_keys(const Term& mask, const Term& queries, const Term& keys) {
  require(mask.rank() >= 1 && mask.rank() <= 3, "a mask of rank {} is not supported", mask.rank());
  if (mask.rank() > 1) return less(0, mask.rank() == 2 ? expand_dims(expand_dims(mask, 1), 1) : expand_dims(mask, 1));
  Emitter& out = mask.emitter();
  const Term batch = size_of(queries, 0);
  const Term has_starts = equal(size_of(mask, 0), batch * 2);
  const auto entries = [&](const Term& first) {
    return reshape(gather(cast(mask, kInt32), range(batch) + first, 0), Shape{-1, 1, 1, 1});
  };
  const Term places = range(size_of(keys, 2));
  const Term starts = entries(select(has_starts, batch, 0)) * cast(has_starts, kInt32);
  return both(less(places, entries(out.scalar(0, kInt32))), binary(Op::LESS_EQUAL, starts, places));
}

struct Heads {
  Term queries;
  Term keys;
  Term values;
};

/// The result, and the scores.
Terms attend(const Call& call, const Heads& heads, const Term& mask, Term bias) {
  require(!call.flag("do_rotary") && !call.flag("past_present_share_buffer"),
          "do_rotary and past_present_share_buffer are not supported");
  const auto& [queries, keys, values] = heads;
  require(queries.size(3) > 0, "the depth of a head must be known");
  const auto add = [&](const Term& is_seen, double otherwise) {
    bias = bias ? bias + select(is_seen, 0, otherwise) : select(is_seen, 0, otherwise);
  };
  if (mask) add(visible_keys(mask, queries, keys), call.real("mask_filter_value", -10000));
  if (call.flag("unidirectional")) {
    const Term last = expand_dims(range(size_of(queries, 2)), 1) + (size_of(keys, 2) - size_of(queries, 2));
    add(binary(Op::LESS_EQUAL, range(size_of(keys, 2)), last), -kInfinity);
  }
  const double scale = call.real("scale", 0) != 0 ? call.real("scale", 0) : 1 / std::sqrt(queries.size(3));
  Term scores = matmul(queries, move_axis(keys, 3, 2)) * scale;
  if (bias) scores = scores + bias;
  return {merge_axes(transpose(matmul(softmax(Op::SOFTMAX, scores, -1), values), {0, 2, 1, 3}), 2, 4), scores};
}

/// `packed` has the queries, keys and values side by side; `past` stacks the keys on the values.
Results self_attention(const Call& call, const Term& packed, const Term& mask, const Term& past, const Term& bias) {
  const Terms parts = call.has("qkv_hidden_sizes") ? split(packed, 2, call.out.ints(call.ints("qkv_hidden_sizes")))
                                                   : split(packed, 2, 3);
  require(parts.size() == 3, "its qkv_hidden_sizes must be three");
  Heads heads{heads_of(call, parts[0]), heads_of(call, parts[1]), heads_of(call, parts[2])};
  if (past) {
    const Terms earlier = unstack(split_axis(past, 0, {2}), 0);
    heads.keys = concat({earlier[0], heads.keys}, 2);
    heads.values = concat({earlier[1], heads.values}, 2);
  }
  return Terms{attend(call, heads, mask, bias)[0], call.wants(1) ? stack({heads.keys, heads.values}, 0) : Term()};
}

Results float_attention(const Call& call) {
  return self_attention(call, dense(call[0], transpose(call[1], {1, 0}), call[2]), call[3], call[4], call[5]);
}

Results quantized_attention(const Call& call) {
  const Call product = call.with({call[0], call[1], call[3], call[4], call[6], call[7], call[2]});
  return self_attention(call, translate_as("com.microsoft.MatMulIntegerToFloat", product), call[5], call[8], {});
}

Results multi_head_attention(const Call& call) {
  require(!call[8] && !call[9], "a shared buffer and a beam's cache_indirection are not supported");
  Terms parts = {call[0], call[1], call[2]};
  const auto unpacked = [](const Term& packed) {
    Terms each = unstack(packed, 3);
    for (Term& part : each) part = merge_axes(part, 2, 4);
    return each;
  };
  if (call[0].rank() == 5) parts = unpacked(call[0]);
  if (call[1] && call[1].rank() == 5) {
    parts = unpacked(call[1]);
    parts.insert(parts.begin(), call[0]);
  }
  require(parts.size() == 3, "its packed inputs must hold queries, keys and values");
  std::int64_t start = 0;
  for (Term& part : parts) {
    // Keys and values that come as heads have had their bias.
    if (call[3] && part.rank() == 3) part = part + slice(call[3], 0, start, start + part.size(2));
    start += part.size(-1);
  }
  Heads heads{heads_of(call, parts[0]), heads_of(call, parts[1]), heads_of(call, parts[2])};
  if (call[6]) heads.keys = concat({call[6], heads.keys}, 2);
  if (call[7]) heads.values = concat({call[7], heads.values}, 2);
  const Terms results = attend(call, heads, call[4], call[5]);
  return Terms{results[0], heads.keys, heads.values, results[1]};
}

}  // namespace

Translations fused_attention_translations() {
  return {
      {"com.microsoft.Attention", float_attention},
      {"com.microsoft.QAttention", quantized_attention},
      {"com.microsoft.MultiHeadAttention", multi_head_attention},
  };
}

}  // namespace hone::onnx
