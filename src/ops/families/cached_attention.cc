#include "ops/families/cached_attention.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/float16.h"
#include "ops/families/run_only.h"

namespace hone {
namespace attention {
namespace {

Shapes attention_shapes(const ShapeContext& context) {
  Shape cache = context.shape(kKeyCache, 4);
  Shape result = context.shape(kQueries, 3);
  for (int axis = 0; axis < 4; ++axis)
    cache[axis] = unify_sizes(cache[axis], context.shape(kValueCache, 4)[axis], "the sizes of its two caches");
  require(cache[1] > 0 && cache[3] > 0 && result[2] > 0, "its heads must have a known number and depth");
  const std::int32_t key_width = to_size(std::int64_t{cache[1]} * cache[3]);
  require(result[2] % key_width == 0, "its queries of {} do not divide among {} key heads of {}", result[2], cache[1],
          cache[3]);
  result[0] = unify_sizes(result[0], cache[0], "the batch sizes of its queries and its cache");
  unify_sizes(result[0], context.shape(kPosition, 1)[0], "the batch sizes of its queries and its positions");
  for (const int input : {kKeys, kValues}) {
    const Shape wanted = {result[0], result[1], key_width};
    for (int axis = 0; axis < 3; ++axis)
      unify_sizes(context.shape(input, 3)[axis], wanted[axis], "the sizes of its keys or values and of their place");
  }
  require(context.has_input(kCosines) == context.has_input(kSines), "it needs both of RoPE's tables, or neither");
  if (context.has_input(kCosines)) {
    const Shape& table = context.shape(kCosines, 3);
    for (int axis = 0; axis < 3; ++axis)
      unify_sizes(table[axis], context.shape(kSines, 3)[axis], "the sizes of its cosines and sines");
    if (table[0] != 1) unify_sizes(table[0], result[0], "the batch sizes of its queries and its tables");
    unify_sizes(table[1], result[1], "the lengths of its queries and its tables");
    require(table[2] > 0 && table[2] <= cache[3] / 2, "its tables must have from 1 to {} pairs", cache[3] / 2);
  }
  require(context.option(opt::window) >= 0, "its window is negative");
  return {cache, cache, result};
}

/// One head of one token, with RoPE.
std::vector<float> rotated(const Sizes& sizes, const Operands& io, const float* head, int entry, int token) {
  std::vector<float> result(head, head + sizes.depth);
  for (int pair = 0; pair < sizes.pairs; ++pair) {
    const float cosine = io.in<float>(kCosines)[sizes.table_at(entry, token) + pair];
    const float sine = io.in<float>(kSines)[sizes.table_at(entry, token) + pair];
    const int a = sizes.is_interleaved ? 2 * pair : pair;
    const int b = a + (sizes.is_interleaved ? 1 : sizes.pairs);
    result[a] = head[a] * cosine - head[b] * sine;
    result[b] = head[b] * cosine + head[a] * sine;
  }
  return result;
}

void store_token(const Sizes& sizes, const Operands& io, int entry, int token, int position) {
  for (int head = 0; head < sizes.key_heads; ++head) {
    const std::int64_t from = ((std::int64_t{entry} * sizes.tokens + token) * sizes.key_heads + head) * sizes.depth;
    const std::int64_t to = sizes.cache_at(entry, head) + std::int64_t{position} * sizes.depth;
    const std::vector<float> key = rotated(sizes, io, io.in<float>(kKeys) + from, entry, token);
    for (const auto& [cache, values] :
         {std::pair(kKeyCache, key.data()), {kValueCache, io.in<float>(kValues) + from}}) {
      if (sizes.has_halves) {
        std::transform(values, values + sizes.depth, io.out<std::uint16_t>(cache) + to, float_to_float16);
      } else {
        std::copy_n(values, sizes.depth, io.out<float>(cache) + to);
      }
    }
  }
}

void attend(const Sizes& sizes, const Operands& io, int entry, int token, int position, int head) {
  const auto cached = [&](int cache, std::int64_t seen, int channel) {
    const std::int64_t at =
        sizes.cache_at(entry, head / (sizes.heads / sizes.key_heads)) + seen * sizes.depth + channel;
    return double{sizes.has_halves ? float16_to_float(io.out<std::uint16_t>(cache)[at]) : io.out<float>(cache)[at]};
  };
  const std::int64_t at = ((std::int64_t{entry} * sizes.tokens + token) * sizes.heads + head) * sizes.depth;
  const std::vector<float> query = rotated(sizes, io, io.in<float>(kQueries) + at, entry, token);
  const int first = sizes.first_seen(position);
  std::vector<double> weights(position + 1 - first);
  for (int seen = first; seen <= position; ++seen) {
    for (int channel = 0; channel < sizes.depth; ++channel)
      weights[seen - first] += cached(kKeyCache, seen, channel) * query[channel] * sizes.scale;
  }
  const double largest = std::ranges::max(weights);
  double total = 0;
  for (double& weight : weights) total += weight = std::exp(weight - largest);
  for (int channel = 0; channel < sizes.depth; ++channel) {
    double sum = 0;
    for (int seen = first; seen <= position; ++seen) sum += weights[seen - first] * cached(kValueCache, seen, channel);
    io.out<float>(kResult)[at + channel] = static_cast<float>(sum / total);
  }
}

Kernel reference_attention(const NodeView& node) {
  return [sizes = Sizes(node), cache_bytes = node.output().byte_size()](const Operands& io) {
    for (const int cache : {kKeyCache, kValueCache}) {
      if (io.inputs[cache] != io.outputs[cache])
        std::copy_n(io.in<std::byte>(cache), cache_bytes, io.out<std::byte>(cache));
    }
    for (int entry = 0; entry < sizes.batch; ++entry) {
      const int first = sizes.checked_position(io.in<std::int32_t>(kPosition), entry);
      for (int token = 0; token < sizes.tokens; ++token) {
        store_token(sizes, io, entry, token, first + token);
        for (int head = 0; head < sizes.heads; ++head) attend(sizes, io, entry, token, first + token, head);
      }
    }
  };
}

const Operator& declaration() {
  using types::f32, types::f16, types::i32, types::same;
  static const Operator declared{.custom_name = kCachedAttention,
                                 .options = {0, {{0, opt::scale}, {1, opt::window}, {2, opt::interleaved}}},
                                 .inputs = {6, 8},
                                 .shape = attention_shapes,
                                 .variants = for_each_type({{f32 | f16, 1}}, {same, same, f32, f32, f32, i32, f32},
                                                           {same, same, f32}, reference_attention),
                                 .updated_inputs = 2};
  return declared;
}

}  // namespace

Sizes::Sizes(const NodeView& node)
    : batch(node.input(kKeyCache).shape[0]),
      key_heads(node.input(kKeyCache).shape[1]),
      capacity(node.input(kKeyCache).shape[2]),
      depth(node.input(kKeyCache).shape[3]),
      tokens(node.input(kQueries).shape[1]),
      heads(node.input(kQueries).shape[2] / depth),
      pairs(node.has_input(kCosines) ? node.input(kCosines).shape[2] : 0),
      table_stride(pairs > 0 && node.input(kCosines).shape[0] > 1 ? tokens : 0),
      window(node.option(opt::window)),
      is_interleaved(node.option(opt::interleaved)),
      has_halves(node.input(kKeyCache).type == DataType::kFloat16),
      scale(node.option(opt::scale)) {}

int Sizes::checked_position(const std::int32_t* positions, int entry) const {
  const std::int32_t position = positions[entry];
  require(position >= 0 && position <= capacity - tokens, "{} tokens from position {} do not fit its cache of {}",
          tokens, position, capacity);
  return position;
}

}  // namespace attention

Node cached_attention_node(float scale, int window, bool is_interleaved) {
  Node node = declared_by(attention::declaration());
  node.options.set(opt::scale, scale).set(opt::window, window).set(opt::interleaved, is_interleaved);
  return node;
}

bool is_cached_attention(const Node& node) { return run_only_operator(node) == &attention::declaration(); }

}  // namespace hone
