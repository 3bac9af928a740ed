#include "quantize/weights.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/float16.h"
#include "base/text.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/registry.h"
#include "quantize/selection.h"
#include "quantize/trained_ranges.h"

namespace hone {
namespace {

using enum DataType;

constexpr float kLargestHalf = 65504;
constexpr float kSmallestNormalHalf = 0x1p-14F;
/// Below this, a constant saves less than its DEQUANTIZE costs.
constexpr std::int64_t kFewElements = 64;

bool is_float_constant(const NodeView& node, int index) {
  return node.has_input(index) && is_float32(node.graph(), node.input_id(index)) && node.input(index).is_constant() &&
         !node.input(index).is_variable && node.input(index).elements() > 0;
}

/// Symmetric, with one scale or one for each index of the first axis.
Tensor round_plainly(const Tensor& constant, DataType type, Granularity granularity) {
  constant_range(constant);
  const std::span<const float> values = constant.data.as<float>();
  const std::size_t run = values.size() / (granularity == Granularity::kChannel ? constant.shape[0] : 1);
  Quantization quantization;
  for (std::size_t first = 0; first < values.size(); first += run) {
    const Range range = find_extremes(values.subspan(first, run)).value_or(Range());
    const Range with_zero = {std::min(range.low, 0.0F), std::max(range.high, 0.0F)};
    quantization.scales.push_back(cover_symmetrically(with_zero, type).scales[0]);
    quantization.zero_points.push_back(0);
  }
  return quantize_constant(constant, type, quantization);
}

/// The weights on their grid from training, if the scheme and the bias allow it.
std::optional<QuantizedLayer> as_trained(const NodeView& node, const TrainedGrid& trained, WeightScheme scheme,
                                         const std::optional<LayerScales>& scales) {
  if (bit_width(trained.type) != bit_width(scheme.type)) return std::nullopt;
  const LinearLayout layout = linear_layout(node);
  const Quantization grid = change_type(trained.quantization, trained.type, scheme.type);
  if (grid.scales.size() > 1 && (scheme.granularity == Granularity::kLayer || grid.axis != layout.channel_axis))
    return std::nullopt;
  if (scheme.type != kUInt8 && !is_symmetric(grid)) return std::nullopt;
  QuantizedLayer layer{quantize_constant(node.input(layout.weights), scheme.type, grid)};
  if (!scales || !node.has_input(layout.bias)) return layer;
  layer.bias = quantize_bias(node.input(layout.bias), scales->type, scales->input, grid.scales);
  return layer.bias ? std::optional(layer) : std::nullopt;
}

bool has_hybrid_kernel(const NodeView& node, const Tensor& weights) {
  const LinearLayout layout = linear_layout(node);
  if (node.op() == Op::FULLY_CONNECTED)
    return weights.type == kInt8 || (weights.type == kInt4 && weights.shape[1] % 2 == 0);
  // Only a plain CONV_2D takes one scale for all channels.
  const bool is_plain = node.op() == Op::CONV_2D && node.input(0).shape[3] == weights.shape[3];
  const bool has_all_scales = std::ssize(weights.quantization.scales) == weights.shape[layout.channel_axis];
  return weights.type == kInt8 && (is_plain || has_all_scales);
}

}  // namespace

void WeightWriter::set_input(const NodeView& node, int index, Tensor constant) {
  std::vector<TensorId>& versions = versions_[node.has_input(index) ? node.input_id(index) : kNoTensor];
  auto same = std::ranges::find_if(versions, [&](TensorId id) {
    const Tensor& other = graph_.tensors[id];
    return other.type == constant.type && other.quantization == constant.quantization &&
           std::ranges::equal(other.data.view(), constant.data.view());
  });
  if (same == versions.end()) same = versions.insert(same, graph_.add(std::move(constant)));
  std::vector<TensorId>& inputs = graph_.nodes[node.id()].inputs;
  if (index >= std::ssize(inputs)) inputs.resize(index + 1, kNoTensor);
  inputs[index] = *same;
}

void WeightWriter::widen_input(const NodeView& node, int index) {
  const TensorId narrow = graph_.nodes[node.id()].inputs[index];
  const auto [wide, is_new] = widened_.try_emplace(narrow);
  if (is_new) {
    wide->second =
        graph_.add(Tensor{.name = graph_.tensors[narrow].name + "/float32", .shape = node.input(index).shape});
    graph_.add(Node{.op = Op::DEQUANTIZE, .inputs = {narrow}, .outputs = {wide->second}});
  }
  graph_.nodes[node.id()].inputs[index] = wide->second;
}

void WeightWriter::round_layer(const NodeView& node, WeightScheme scheme, std::optional<LayerScales> scales) {
  const LinearLayout layout = linear_layout(node);
  const Tensor& weights = node.input(layout.weights);
  const auto* trained = weights.annotations.find<TrainedGrid>();
  std::optional<QuantizedLayer> layer = trained != nullptr ? as_trained(node, *trained, scheme, scales) : std::nullopt;
  if (!layer) {
    if (trained != nullptr) {
      warnings_.push_back(fmt::format("{} gets new weight scales: those from training do not fit its {} weights",
                                      describe_node(node.graph(), node.id()), type_name(scheme.type)));
    }
    // The steps of an unrolled loop would each keep a copy of the weights, rounded for its own inputs.
    QuantizeOptions options = options_;
    options.compensate_rounding &= uses_.consumers(node.input_id(layout.weights)).size() == 1;
    layer = quantize_layer(node, scheme, scales, options);
  }
  set_input(node, layout.weights, std::move(layer->weights));
  if (layer->bias) set_input(node, layout.bias, std::move(*layer->bias));
}

void WeightWriter::narrow_layer(const NodeView& node, WeightScheme scheme, bool widens) {
  const LinearLayout layout = linear_layout(node);
  if (!is_float_constant(node, layout.weights)) return;
  if (node.has_input(layout.bias) && !node.input(layout.bias).is_constant()) {
    set_input(node, layout.weights, round_plainly(node.input(layout.weights), kInt8, Granularity::kLayer));
  } else {
    round_layer(node, scheme, std::nullopt);
  }
  if (widens || !has_hybrid_kernel(node, graph_.tensors[graph_.nodes[node.id()].inputs[layout.weights]])) {
    widen_input(node, layout.weights);
  } else if (node.op() == Op::FULLY_CONNECTED) {
    graph_.nodes[node.id()].options.set(opt::asymmetric_inputs, true);
  }
}

bool WeightWriter::narrow_recurrent(const NodeView& node) {
  // The older LSTM has no hybrid kernel, and LiteRT's for a bidirectional RNN is wrong.
  if (node.output_count() > 2 || node.op() == Op::BIDIRECTIONAL_SEQUENCE_RNN) return false;
  const std::vector<Variant>& variants = find_operator(node.node())->variants;
  const auto hybrid = std::ranges::find_if(variants, [](const Variant& variant) {
    return variant.inputs.size() > 1 && variant.inputs[0].contains(kFloat32) && variant.inputs[1].contains(kInt8);
  });
  std::vector<int> operands;
  for (int index = 0; hybrid != variants.end() && index < node.input_count(); ++index) {
    const TypeSet types = hybrid->inputs[std::min<std::size_t>(index, hybrid->inputs.size() - 1)];
    if (!node.has_input(index) || !types.contains(kInt8)) continue;
    // Past the weights that an LSTM must have come its peepholes, which alone are vectors.
    constexpr int kFirstPeephole = 9;
    if (!is_float_constant(node, index) || (index < kFirstPeephole && node.input(index).shape.size() != 2))
      return false;
    operands.push_back(index);
  }
  for (const int index : operands) set_input(node, index, round_plainly(node.input(index), kInt8, Granularity::kLayer));
  graph_.nodes[node.id()].options.set(opt::asymmetric_inputs, !operands.empty());
  return !operands.empty();
}

void WeightWriter::narrow_to_halves(const NodeView& node) {
  const Operator& declared = *find_operator(node.node());
  for (int index = 0; index < node.input_count(); ++index) {
    if (!is_float_constant(node, index) || (!declared.linear && node.input(index).elements() < kFewElements)) continue;
    const Tensor& constant = node.input(index);
    float largest = 0;
    float smallest = HUGE_VALF;
    std::vector<std::uint16_t> halves;
    for (const float value : constant.data.as<float>()) {
      largest = std::max(largest, std::abs(value));
      if (value != 0) smallest = std::min(smallest, std::abs(value));
      halves.push_back(float_to_float16(value));
    }
    // In a sum of products the small values do not count, but a divisor or an epsilon must not become 0.
    const float least_that_counts = declared.has(kElementwise) ? smallest : largest;
    if (largest > kLargestHalf || (largest > 0 && least_that_counts < kSmallestNormalHalf)) {
      const std::string line = fmt::format("constant {} stays in FLOAT32: FLOAT16 cannot hold {:.3g}",
                                           quote(constant.name), largest > kLargestHalf ? largest : least_that_counts);
      if (std::ranges::count(warnings_, line) == 0) warnings_.push_back(line);
      continue;
    }
    set_input(node, index,
              {.name = constant.name, .type = kFloat16, .shape = constant.shape, .data = Bytes(std::move(halves))});
    widen_input(node, index);
  }
}

void WeightWriter::narrow(const NodeView& node, WeightScheme scheme, bool widens) {
  const Operator* declared = find_operator(node.node());
  if (scheme.type == kFloat32 || declared == nullptr || declared->has(kHosted)) return;
  if (scheme.type == kFloat16) return narrow_to_halves(node);
  // LiteRT widens INT16 with one scale only, which is ample.
  if (scheme.type == kInt16) scheme.granularity = Granularity::kLayer;
  if (declared->linear) return narrow_layer(node, scheme, widens);
  const DataType type = scheme.type == kInt16 ? kInt16 : kInt8;
  if (has_trait(node, kRecurrent) && !widens && type == kInt8 && narrow_recurrent(node)) return;

  const bool is_lookup = node.op() == Op::EMBEDDING_LOOKUP;
  if (is_lookup && type == kInt8 && is_float_constant(node, 1)) {
    // LiteRT takes rows of INT4 only as whole bytes.
    const bool is_packed = scheme.type == kInt4 && node.input(1).elements() / node.input(1).shape[0] % 2 == 0;
    return set_input(node, 1, round_plainly(node.input(1), is_packed ? kInt4 : kInt8, scheme.granularity));
  }
  // Its hybrid kernel takes one scale, and is wrong with several batch axes.
  if (node.op() == Op::BATCH_MATMUL && !widens && type == kInt8 && is_float_constant(node, 1) &&
      node.output().shape.size() <= 3) {
    graph_.nodes[node.id()].options.set(opt::asymmetric_inputs, true);
    return set_input(node, 1, round_plainly(node.input(1), kInt8, Granularity::kLayer));
  }
  if (declared->multiply_adds == nullptr && !is_lookup) return;
  for (int index = 0; index < node.input_count(); ++index) {
    if (!is_float_constant(node, index) || node.input(index).shape.size() < 2) continue;
    set_input(node, index, round_plainly(node.input(index), type, scheme.granularity));
    widen_input(node, index);
  }
}

}  // namespace hone
