// Products with blockwise and 16-bit weights, and attention on a cache.

#include <array>
#include <cmath>
#include <numeric>

#include "base/float16.h"
#include "cpu/drawn_graph.h"
#include "ops/families/cached_attention.h"
#include "ops/schema/option_keys.h"

namespace hone {
namespace {

using enum DataType;
constexpr auto kEachTime = DrawnCases::Runs::kAlways;

/// For values of about 1 in a product with it.
Tensor coded_weights(DrawnGraph& g, DataType type, int units, int depth, int block = 32) {
  Tensor weights{.type = type, .shape = {units, depth}};
  std::vector<std::uint16_t> halves(weights.byte_size() / 2);
  for (std::uint16_t& half : halves) {
    const float value = static_cast<float>(g.between(-1000, 1000)) / 8192;
    // Wherever a block has its scales, they are then below 2^-9.
    const auto bits = static_cast<std::uint16_t>(g.between(0, 0xFFFF) & (is_ggml(type) ? 0x97FF : 0xFFFF));
    half = type == kFloat16 ? float_to_float16(value) : type == kBFloat16 ? float_to_bfloat16(value) : bits;
  }
  weights.data = Bytes(std::move(halves));
  if (type != kInt4 && type != kInt8) return weights;
  std::vector<float> scales(static_cast<std::size_t>(units) * depth / block);
  for (float& scale : scales) scale = static_cast<float>(g.between(-100, 100)) / (type == kInt4 ? 8192.0F : 131072.0F);
  halves = std::vector<std::uint16_t>(scales.size());
  std::ranges::transform(scales, halves.begin(), float_to_float16);
  const bool is_wide = g.one_in(2);
  weights.blocks = {.block_size = block,
                    .scale_type = is_wide ? kFloat32 : kFloat16,
                    .scale_data = is_wide ? Bytes(scales) : Bytes(halves)};
  return weights;
}

int some_rows(DrawnGraph& g) { return g.one_in(2) ? g.between(1, 3) : g.one_in(12) ? g.between(100, 280) : g.size(); }

TensorId coded_layer(DrawnGraph& g, TensorId x, Tensor weights, Activation activation = Activation::kNone) {
  const TensorId bias = g.one_in(2) ? g.constant(g.form({weights.shape[0]})) : kNoTensor;
  return g.op(Op::FULLY_CONNECTED, {x, g.graph.add(std::move(weights)), bias},
              Options().set(opt::activation, activation));
}

TEST_P(TunedKernels, MultiplyByEveryKindOfBlocks) {
  DrawnCases{GetParam().cases, compare}.check("blockwise", kEachTime, {kFloat32}, [next = 0U](DrawnGraph& g) mutable {
    constexpr std::array kTypes = {kQ4_0, kQ8_0, kQ6_K, kQ4_K,     kInt4, kFloat16, kQ5_0, kQ2_K,
                                   kQ3_K, kQ5_K, kInt8, kBFloat16, kQ4_1, kQ5_1,    kQ8_1};
    const DataType type = kTypes.at(next++ % kTypes.size());
    const int block = type == kInt4 || type == kInt8 ? (type == kInt4 ? 16 : 32) * g.between(1, 6) : 32;
    const int depth =
        block_elements(type) > 32 ? 256 * g.between(1, 4) : 2 * block * g.between(1, g.one_in(4) ? 16 : 3);
    const int rows = some_rows(g);
    const int units = rows <= 3 && g.one_in(4) ? g.between(250, 1100) : g.size();
    return std::vector{coded_layer(g, g.input({rows, depth}), coded_weights(g, type, units, depth, block),
                                   static_cast<Activation>(g.between(0, 3)))};
  });
}

TEST_P(TunedKernels, AddNoProductOfExtremeCodesInTooFewBits) {
  DrawnCases{6, compare}.check("blockwise", kEachTime, {kFloat32}, [next = 0U](DrawnGraph& g) mutable {
    const DataType type = std::array{kQ4_1, kQ5_K, kQ6_K}.at(next++ % 3);
    Tensor weights{.type = type, .shape = {5, 256}};
    // All codes are the largest, and each float16 is 0.12.
    std::vector<std::uint8_t> bytes(weights.byte_size(), 0xFF);
    const std::size_t block = stored_bytes(type, block_elements(type));
    for (std::size_t at = 0; at < bytes.size(); at += block)
      bytes[at + (type == kQ6_K ? block - 1 : 1)] = bytes[at + (type == kQ6_K ? block - 1 : 3)] = 0x2F;
    weights.data = Bytes(std::move(bytes));
    const TensorId x = g.input({next % 2 == 0 ? 1 : 7, 256});
    return std::vector{coded_layer(g, g.op(Op::MAXIMUM, {x, g.number(100)}), weights)};
  });
}

TEST_P(TunedKernels, FuseANormAGateAndAResidualWithBlockwiseLayers) {
  const std::string gated = "FULLY_CONNECTED+FULLY_CONNECTED+LOGISTIC+MUL+MUL";
  DrawnCases{GetParam().cases / 4 + 4, compare}.check(
      gated, DrawnCases::Runs::kSometimes, {kFloat32}, [](DrawnGraph& g) {
        // A norm's last bit can move a rounded input by a step, so it goes with weights that round none.
        const bool has_norm = g.one_in(2);
        const DataType type = has_norm ? kBFloat16 : kQ4_0;
        const int units = g.size();
        const TensorId x = g.input({some_rows(g), 64});
        TensorId rows = x;
        if (has_norm) {
          const TensorId mean =
              g.op(Op::MEAN, {g.op(Op::SQUARE, {x}), g.ints({1})}, Options().set(opt::keep_dims, true));
          rows = g.op(Op::MUL, {g.op(Op::MUL, {x, g.op(Op::RSQRT, {g.op(Op::ADD, {mean, g.number(0.01F)})})}),
                                g.constant(g.form({64}))});
        }
        const auto layer = [&] {
          return coded_layer(g, rows, coded_weights(g, g.one_in(8) ? kFloat16 : type, units, 64));
        };
        const TensorId gate = layer();
        const TensorId up = layer();
        std::vector outputs = {g.op(Op::MUL, {g.op(Op::MUL, {gate, g.op(Op::LOGISTIC, {gate})}), up})};
        outputs.push_back(g.op(Op::ADD, {outputs[0], layer()}));
        outputs.push_back(g.op(Op::CONCATENATION, {layer(), layer(), layer()}));
        if (g.one_in(4)) outputs.push_back(g.one_in(2) ? gate : rows);
        return outputs;
      });
}

TEST_P(TunedKernels, AttendToACache) {
  DrawnCases{GetParam().cases / 2 + 2, compare}.check("attention", kEachTime, {kFloat32}, [](DrawnGraph& g) {
    const int batch = g.one_in(4) ? 2 : 1;
    const int key_heads = g.between(1, 2);
    const int depth = 16 * g.between(1, 5);
    const int tokens = g.one_in(3) ? 1 : g.one_in(8) ? g.between(60, 120) : g.between(2, 20);
    const int capacity = tokens + g.between(0, 110);
    const DataType type = g.one_in(2) ? kFloat16 : kFloat32;
    const auto cache = [&] {
      const TensorId floats = g.input({batch, key_heads, capacity, depth});
      return type == kFloat32 ? floats : g.op(Op::CAST, {floats}, {}, Tensor{.type = type});
    };
    const auto fresh = [&](int heads) { return g.input({batch, tokens, heads * depth}); };
    std::vector<std::int32_t> positions(batch);
    for (std::int32_t& position : positions) position = g.between(0, capacity - tokens);
    Node node = cached_attention_node(0.3F, g.one_in(3) ? g.between(1, 60) : 0, g.one_in(2));
    node.inputs = {cache(),          cache(),          fresh(key_heads * g.between(1, 7)),
                   fresh(key_heads), fresh(key_heads), g.ints(positions)};
    const Shape table = {g.one_in(2) ? 1 : batch, tokens, g.one_in(2) ? depth / 2 : g.between(1, depth / 2)};
    if (!g.one_in(5)) node.inputs.insert(node.inputs.end(), {g.input(table), g.input(table)});
    node.outputs = {g.graph.add(Tensor{.type = type}), g.graph.add(Tensor{.type = type}), g.graph.add(Tensor())};
    g.graph.add(node);
    return node.outputs;
  });
}

TEST_P(TunedKernels, ConvertEveryFloat16) {
  const cpu::AttentionKernels& kernels = GetParam().kernels.attention;
  std::vector<std::uint16_t> halves(1 << 16);
  std::iota(halves.begin(), halves.end(), 0);
  std::vector<float> floats(halves.size());
  kernels.widen_float16(reinterpret_cast<const std::byte*>(halves.data()), floats.data(), std::ssize(halves));
  for (const std::uint16_t half : halves) {
    ASSERT_THAT(floats[half], testing::NanSensitiveFloatEq(float16_to_float(half))) << half;
    // Ties, and values on both sides of them.
    floats[half] = std::isnan(floats[half]) ? 1e9F : floats[half] * (1 + static_cast<float>(half % 5) * 0x1p-12F);
  }
  kernels.narrow_to_float16(floats.data(), reinterpret_cast<std::byte*>(halves.data()), std::ssize(halves));
  for (std::size_t at = 0; at < halves.size(); ++at) ASSERT_EQ(halves[at], float_to_float16(floats[at])) << floats[at];
}

}  // namespace
}  // namespace hone
