#include "quantize/mending/costs.h"

#include <array>

#include "ops/schema/registry.h"

namespace hone {
namespace {

struct Rate {
  double of_multiply_add;
  /// For each value that is read or written.
  double of_value;
};

/// By rung. Processors are not given int16.
using Rates = std::array<Rate, 5>;

// From `hone bench --profile` of CNNs and transformers with AVX2, moved halfway toward VNNI. In float, attention, norms
// and activations are fused, which integers do not gain back.
constexpr Rates kDense = {{{0.5, 6}, {}, {0.6, 9}, {1, 3}, {1, 3}}};
/// Its dynamic range needs no second pass over the input, and leaves it the kernel of fixed scales.
constexpr Rates kFullyConnected = {{{0.45, 6}, {}, {0.45, 8}, {1, 3}, {1, 3}}};
constexpr Rates kDepthwise = {{{2, 3}, {}, {4, 9}, {2, 1}, {2, 1}}};
constexpr Rates kComputedProduct = {{{1.2, 6}, {}, {1, 1}, {1, 1}, {1, 1}}};
constexpr Rates kOther = {{{1, 2}, {}, {1, 2}, {1, 2}, {1, 2}}};
constexpr Rates kOnIntegerHardware = {{{1, 4}, {3, 10}, {8, 24}, {8, 24}, {8, 24}}};

const Rates& rates_of(const NodeView& node, Audience audience) {
  if (audience == Audience::kIntegerHardware) return kOnIntegerHardware;
  if (node.op() == Op::DEPTHWISE_CONV_2D) return kDepthwise;
  if (has_weights(node)) return node.op() == Op::FULLY_CONNECTED ? kFullyConnected : kDense;
  return node.op() == Op::BATCH_MATMUL ? kComputedProduct : kOther;
}

}  // namespace

double time_of(const NodeView& node, Rung rung, const Sensitivity& sizes, Audience audience) {
  double values = 0;
  for (const TensorId id : activations_of(node)) values += sizes.tensors[id].elements;
  for (const TensorId id : node.node().outputs) values += sizes.tensors[id].elements;
  const Rate rate = rates_of(node, audience)[static_cast<int>(rung)];
  return rate.of_multiply_add * sizes.nodes[node.id()].multiply_adds + rate.of_value * values;
}

double conversion_time(double elements) {
  constexpr double kOfValue = 8;
  return kOfValue * elements;
}

double bytes_of(const NodeView& node, Rung rung, DataType narrow_weights) {
  double elements = 0;
  for (const TensorId id : node.node().inputs) {
    if (is_float32(node.graph(), id) && node.graph().tensors[id].is_constant())
      elements += static_cast<double>(node.graph().tensors[id].elements());
  }
  if (has_weights(node)) return elements * (rung == Rung::kFloat ? 4 : bit_width(narrow_weights) / 8.0);
  return elements * (rung == Rung::k8Bits ? 1 : rung == Rung::k16Bits ? 2 : 4);
}

}  // namespace hone
