#include "passes/layer_tail.h"

#include <algorithm>
#include <cmath>

#include "ops/activation.h"
#include "ops/option_keys.h"
#include "ops/registry.h"

namespace hone {
namespace {

bool is_foldable_layer(const NodeView& layer) {
  const std::optional<LinearLayout>& layout = find_operator(layer.node())->linear;
  return layout && layer.option(opt::activation) == Activation::kNone &&
         layer.input(layout->weights).type == DataType::kFloat32 && layer.input(layout->weights).is_constant() &&
         (!layer.has_input(layout->bias) || layer.input(layout->bias).is_constant());
}

/// Empty unless the constant varies along the last axis alone, and broadcasts to `result` without widening it.
std::vector<float> values_by_channel(const Tensor& constant, const Shape& result) {
  if (result.empty() || constant.shape.size() > result.size()) return {};
  const std::span<const float> values = constant.data.as<float>();
  std::vector<float> by_channel(values.begin(), values.end());
  if (values.size() == 1) {
    by_channel.resize(result.back(), values[0]);
  } else if (constant.shape.back() != result.back() || constant.elements() != result.back()) {
    by_channel.clear();
  }
  return by_channel;
}

bool all_finite(const std::vector<float>& values) {
  return std::all_of(values.begin(), values.end(), [](float value) { return std::isfinite(value); });
}

std::vector<float> scaled_weights(const Tensor& weights, int channel_axis, const std::vector<float>& factors) {
  const std::span<const float> values = weights.data.as<float>();
  const auto run = static_cast<std::size_t>(element_count(weights.shape, channel_axis + 1, rank_of(weights.shape)));
  std::vector<float> scaled(values.size());
  for (std::size_t start = 0; start < values.size(); start += run) {
    const float factor = factors[start / run % factors.size()];
    for (std::size_t index = start; index < start + run; ++index) scaled[index] = values[index] * factor;
  }
  return scaled;
}

}  // namespace

std::optional<LayerTail> LayerTail::match(const Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  if (node.output().type != DataType::kFloat32 || !is_clamp(node.option(opt::activation))) return std::nullopt;
  const int constant = node.input(0).is_constant() ? 0 : 1;
  const TensorId result = node.input_id(1 - constant);
  if (!node.input(constant).is_constant() || rewriter.is_shared(result)) return std::nullopt;
  const std::optional<NodeView> layer = rewriter.producer(result);
  if (!layer || !scope.covers(layer->op()) || !is_foldable_layer(*layer)) return std::nullopt;
  if (layer->output().size_depends_on_data) return std::nullopt;
  std::vector<float> values = values_by_channel(node.input(constant), layer->output().shape);
  if (values.empty()) return std::nullopt;
  return LayerTail{*layer, node, constant == 0, std::move(values)};
}

bool LayerTail::fold(Rewriter& rewriter, const std::vector<float>& factors, const std::vector<float>& offsets,
                     const Scope& scope) const {
  const LinearLayout layout = linear_layout(layer);
  std::vector<float> weights;
  if (!factors.empty()) {
    if (rewriter.is_shared(layer.input_id(layout.weights)) && !scope.names(layer.op())) return false;
    weights = scaled_weights(layer.input(layout.weights), layout.channel_axis, factors);
  }
  const bool had_bias = layer.has_input(layout.bias);
  std::vector<float> bias(constant.size());
  for (std::size_t channel = 0; channel < bias.size(); ++channel) {
    if (had_bias) bias[channel] = layer.input(layout.bias).data.as<float>()[channel];
    if (!factors.empty()) bias[channel] *= factors[channel];
    if (!offsets.empty()) bias[channel] += offsets[channel];
  }
  if (!all_finite(weights) || !all_finite(bias)) return false;

  const std::string name = node.output().name;
  if (!weights.empty()) {
    Tensor scaled = make_constant(name + "/weights", layer.input(layout.weights).shape, std::move(weights));
    rewriter.set_input(layer, layout.weights, rewriter.add_constant(std::move(scaled)));
  }
  if (had_bias || !offsets.empty()) {
    const Shape shape = {static_cast<std::int32_t>(bias.size())};
    rewriter.set_input(layer, layout.bias,
                       rewriter.add_constant(make_constant(name + "/bias", shape, std::move(bias))));
  }
  rewriter.edit(layer).options.set(opt::activation, node.option(opt::activation));
  rewriter.absorb(layer, node);
  return true;
}

}  // namespace hone
