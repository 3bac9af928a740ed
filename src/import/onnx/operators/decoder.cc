// ONNX Runtime's own operators for language models, as onnxruntime-genai's builder writes them.

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "base/float16.h"
#include "import/onnx/operator.h"
#include "ops/families/cached_attention.h"

namespace hone::onnx {
namespace {

/// The model's own input, if the term only widens that.
Term stored_cache(const Term& past) {
  const Graph& graph = past.emitter().graph();
  const TensorId id = past.emitter().place(past);
  for (const Node& node : graph.nodes) {
    if (node.op == Op::CAST && node.outputs[0] == id && graph.tensors[node.inputs[0]].type == DataType::kFloat16)
      return past.emitter().term(node.inputs[0]);
  }
  return past;
}

/// With room for `length` positions: the caller may give a past that is just full, or one buffer for all its runs.
Term cache_for(const Term& past, const Term& keys, std::int32_t heads, const Term& length) {
  Emitter& out = keys.emitter();
  const std::int32_t depth = keys.size(2) / heads;
  const Term batch = shape_vector(keys, 0, 1);
  // A product, since the file's shape rules then know the heads and their depth.
  if (!past)
    return fill(concat({batch, out.ints({1}), length, out.ints({1})}, 0), out.scalar(0)) *
           out.constant({heads, 1, depth}, std::vector<float>(std::size_t{1} * heads * depth));
  require(past.rank() == 4, "its past must have rank 4");
  const Term cache = out.refine_input(stored_cache(past), {kOpenSize, {heads}, kOpenSize, {depth}});
  const Term missing = maximum(length - shape_vector(cache, 2, 3), 0);
  return concat(
      {cache, fill(concat({batch, out.ints({heads}), missing, out.ints({depth})}, 0), out.scalar(0, cache.type()))}, 2);
}

Results group_query_attention(const Call& call) {
  require(call.real("softcap", 0) == 0 && call.integer("smooth_softmax", 0) <= 0 && !call.flag("qk_output"),
          "softcap, smooth_softmax and qk_output are not supported");
  for (std::size_t input = 10; input < call.inputs.size(); ++input)
    require(!call[input], "its input {} is not supported: no bias, sink, norm or quantised cache is", input);
  const std::int32_t heads = to_size(call.integer("num_heads"));
  const std::int32_t key_heads = to_size(call.integer("kv_num_heads"));
  require(call[0].rank() == 3 && call[0].size(2) > 0 && heads > 0 && key_heads > 0,
          "its queries must have rank 3 and a known width, and its numbers of heads be above 0");
  Terms parts = {call[0], call[1], call[2]};
  if (!call[1]) {
    const std::int64_t depth = call[0].size(2) / (heads + std::int64_t{2} * key_heads);
    parts = split(call[0], 2, call.out.ints({heads * depth, key_heads * depth, key_heads * depth}));
  }
  require(parts[1].rank() == 3 && parts[1].size(2) >= key_heads, "its keys must have rank 3 and a known width");
  const Term length = reshape(cast(call[6], kInt32), Shape{1});
  const Term tokens = size_of(parts[0], 1);
  // In a first prompt, a shorter entry of the batch is padded at its end.
  const Term position = maximum(reshape(cast(call[5], kInt32), Shape{-1}) + 1 - tokens, 0);
  Terms inputs = {cache_for(call[3], parts[1], key_heads, length),
                  cache_for(call[4], parts[1], key_heads, length),
                  parts[0],
                  parts[1],
                  parts[2],
                  position};
  if (call.flag("do_rotary")) {
    const Term places = call[9] ? call[9] : expand_dims(position, 1) + range(tokens);
    inputs.insert(inputs.end(), {gather(call[7], places, 0), gather(call[8], places, 0)});
  }
  const float usual_scale = 1 / std::sqrt(static_cast<float>(parts[1].size(2)) / static_cast<float>(key_heads));
  const Node node = cached_attention_node(call.real("scale", 0) != 0 ? call.real("scale", 0) : usual_scale,
                                          to_size(std::max<std::int64_t>(call.integer("local_window_size", -1), 0)),
                                          call.flag("rotary_interleaved"));
  const Terms results = call.out.emit(node, inputs, {{inputs[0].type()}, {inputs[0].type()}, {DataType::kFloat32}});
  return Terms{results[attention::kResult], results[attention::kKeyCache], results[attention::kValueCache]};
}

/// ONNX's operator of this name, with its inputs in another order. A single position is that of the first token.
Term rotary_embedding(const Call& call) {
  require(!call.flag("is_packed_batching"), "packed batches are not supported");
  require(call[0].rank() >= 3 && call[2].rank() == 2 && call[2].size(1) > 0,
          "its input must have rank 3 or 4, and its tables rank 2");
  const Term places = call[1].rank() == 2
                          ? call[1]
                          : expand_dims(range(size_of(call[0], -2)) + reshape(cast(call[1], kInt32), Shape{1}), 0);
  const Call standard = call.with({call[0], call[2], call[3], places});
  const std::int64_t heads = call[0].size(-1) / (std::int64_t{2} * call[2].size(1));
  return translate_as("RotaryEmbedding", call.flag("num_heads") ? standard : standard.with("num_heads", heads));
}

/// Bytes that hold several codes, the first in the lowest bits, as floats along the last axis.
Term unpacked(const Term& bytes, std::int64_t bits) {
  if (bits == 8) return cast(bytes, DataType::kFloat32);
  const Term whole = cast(bytes, kInt32);
  Terms codes;
  for (std::int64_t shift = 0; shift < 8; shift += bits)
    codes.push_back(binary(Op::FLOOR_MOD, whole / static_cast<double>(1 << shift), static_cast<double>(1 << bits)));
  return cast(merge_axes(stack(codes, whole.rank()), whole.rank() - 1, whole.rank() + 1), DataType::kFloat32);
}

/// Less the middle of the codes' range.
Tensor blockwise_weights(const Term& codes, const std::vector<float>& scales, const Shape& shape, int bits, int block) {
  Tensor weights{codes.tensor().name, bits == 4 ? DataType::kInt4 : DataType::kInt8, shape};
  require(codes.is_constant() && codes.type() == DataType::kUInt8 &&
              codes.tensor().data.size() == weights.byte_size() && std::ssize(scales) == weights.elements() / block,
          "its weights and scales must be constants that fit K, N and block_size");
  std::vector<std::uint8_t> values(weights.byte_size());
  std::ranges::transform(codes.tensor().data.as<std::uint8_t>(), values.begin(),
                         [flip = bits == 4 ? 0x88 : 0x80](std::uint8_t byte) { return byte ^ flip; });
  weights.data = Bytes(std::move(values));
  std::vector<std::uint16_t> halves(scales.size());
  std::ranges::transform(scales, halves.begin(), float_to_float16);
  const bool are_halves = std::ranges::equal(scales, halves, {}, {}, float16_to_float);
  weights.blocks = {.block_size = block,
                    .scale_type = are_halves ? DataType::kFloat16 : DataType::kFloat32,
                    .scale_data = are_halves ? Bytes(std::move(halves)) : Bytes(scales)};
  return weights;
}

Term matmul_n_bits(const Call& call) {
  const std::int64_t bits = call.integer("bits", 4);
  require(bits == 4 || bits == 8, "weights of {} bits are not supported; 4 and 8 are", bits);
  require(!call[4], "g_idx is not supported");
  const std::int32_t block = to_size(call.integer("block_size"));
  const std::int32_t units = to_size(call.integer("N"));
  const std::int32_t depth = to_size(call.integer("K"));
  require(block > 0 && block % 2 == 0 && units > 0 && depth > 0,
          "K, N and block_size must be above 0, and the last even");
  const std::int32_t blocks = divide_up(depth, block);
  const std::int32_t padded = to_size(std::int64_t{blocks} * block);
  const Term x = padded > depth ? pad(call[0], -1, 0, padded - depth) : call[0];
  Term y = dense(x,
                 call.out.constant(blockwise_weights(call[1], call[2].floats("its scales"), {units, padded},
                                                     static_cast<int>(bits), block)),
                 call[5]);
  if (!call[3]) return y;
  // A zero point moves all weights of its block alike, so it is a small layer on the blocks' sums.
  const Term stored = reshape(call[3], Shape{units, -1});
  const Term zeros = slice(is_float(stored.type()) ? stored : unpacked(stored, bits), 1, 0, blocks);
  const Term shifts = (static_cast<double>(1 << (bits - 1)) - zeros) * reshape(call[2], Shape{units, blocks});
  return y + dense(reduce(Op::SUM, split_axis(x, x.rank() - 1, {blocks, block}), {-1}, false), shifts);
}

/// Only the rows that are taken become floats.
Term gather_block_quantized(const Call& call) {
  require(call[0].rank() == 2 && call[2].rank() == 2 && call.integer("gather_axis", 0) % 2 == 0 &&
              call.integer("quantize_axis", 1) % 2 != 0,
          "only the rows of a matrix can be taken, with blocks along them");
  const std::int32_t block = to_size(call.integer("block_size", 128));
  const std::int32_t blocks = call[2].size(1);
  const std::int64_t bits = call.integer("bits", 4);
  require(block > 0 && blocks > 0 && call[0].size(1) > 0 && (bits == 2 || bits == 4 || bits == 8),
          "its sizes must be known, and its bits 2, 4 or 8");
  // Tensors of ONNX's own 4-bit types come with a code in each byte.
  const bool is_packed =
      divide_up(call[0].size(1), block) != blocks || (bits == 8 && call[0].type() == DataType::kUInt8);
  const Term ids = wrap_indices(call[1], call.out.scalar(call[0].size(0), call[1].type()));
  const auto rows = [&](const Term& table) { return unpacked(gather(table, ids, 0), is_packed ? bits : 8); };
  const Term codes = rows(call[0]);
  const Term block_of = range(call.out.scalar(codes.size(-1), kInt32)) / block;
  const Term zeros =
      call[3] ? gather(rows(call[3]), block_of, codes.rank() - 1) : call.out.scalar(is_packed ? 1 << (bits - 1) : 0);
  return (codes - zeros) * gather(gather(call[2], ids, 0), block_of, codes.rank() - 1);
}

}  // namespace

Translations decoder_translations() {
  return {{"com.microsoft.GroupQueryAttention", group_query_attention},
          {"com.microsoft.RotaryEmbedding", rotary_embedding},
          {"com.microsoft.MatMulNBits", matmul_n_bits},
          {"com.microsoft.GatherBlockQuantized", gather_block_quantized}};
}

}  // namespace hone::onnx
