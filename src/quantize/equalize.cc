#include "quantize/equalize.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/topology.h"
#include "ops/reference/reduction.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "quantize/calibrate.h"
#include "quantize/exact_values.h"
#include "quantize/moments.h"
#include "quantize/quantize.h"

namespace hone {
namespace {

constexpr float kCap = 6;
/// A channel that the samples hardly woke may be larger on other inputs.
constexpr float kLeastFill = 1.0F / 16;

bool has_channels(const Tensor& tensor) {
  const bool is_fixed = tensor.signature.empty() || tensor.signature.back() != kUnknownSize;
  return tensor.type == DataType::kFloat32 && !tensor.shape.empty() && is_fixed && !tensor.is_constant() &&
         !tensor.is_variable;
}

bool is_layer(const NodeView& node) {
  const Operator* declared = find_operator(node.node());
  if (declared == nullptr || !declared->linear) return false;
  const auto is_plain = [&](int input) {
    return !node.has_input(input) || (node.input(input).is_constant() && node.input(input).type == DataType::kFloat32 &&
                                      !node.input(input).sparsity);
  };
  return is_plain(declared->linear->weights) && is_plain(declared->linear->bias);
}

/// The inputs whose channels' positive factors the node hands on to its output.
std::vector<int> scaled_inputs(const NodeView& node) {
  const auto lines_up = [&](int input) {
    return has_channels(node.input(input)) && node.input(input).shape.back() == node.output().shape.back();
  };
  if (node.output_count() != 1 || !has_channels(node.output()) || !node.has_input(0) || !lines_up(0)) return {};
  if (has_trait(node, kReduces)) {
    const bool passes = has_trait(node, kHomogeneous) && node.input(1).is_constant() &&
                        !reduced_axes(node.constant_ints(1), rank_of(node.input(0).shape)).back();
    return passes ? std::vector{0} : std::vector<int>();
  }
  // The caller watches over the ceiling of a RELU6.
  if ((has_trait(node, kHomogeneous | kReshape) || node.op() == Op::RELU6) &&
      (node.op() != Op::PAD || !node.has_input(2)))
    return {0};
  if (node.op() == Op::PADV2 && node.has_input(2) && node.input(2).is_constant() &&
      node.input(2).data.as<float>()[0] <= -1e30F)
    return {0};
  if ((node.op() == Op::ADD || node.op() == Op::SUB) && lines_up(1)) return {0, 1};
  // The other factor is a gate, which keeps its values.
  if (node.op() == Op::MUL && node.input_id(0) != node.input_id(1))
    return {node.input(1).elements() > node.input(0).elements() && lines_up(1) ? 1 : 0};
  return {};
}

/// Each relative to the largest.
std::vector<float> fills(std::vector<float> sizes) {
  const float largest = std::ranges::max(sizes);
  for (float& size : sizes) size = largest > 0 ? size / largest : 1;
  return sizes;
}

void take_larger(std::vector<float>& values, const std::vector<float>& others) {
  std::ranges::transform(values, others, values.begin(), [](float a, float b) { return std::max(a, b); });
}

/// How many times larger channels are in one half of the samples than in the other. Near a classifier's end each wakes
/// for classes of its own, and a small peak says only that the samples lack them.
float surge_between(const ChannelPeaks& halves) {
  const auto& [first, second] = halves;
  const float least = kLeastFill * std::max(std::ranges::max(first), std::ranges::max(second));
  if (least == 0) return 1;
  float surge = 1;
  for (std::size_t channel = 0; channel < first.size(); ++channel) {
    const auto [low, high] = std::minmax(first[channel], second[channel]);
    surge = std::max(surge, high / std::max(low, least));
  }
  return surge;
}

/// `visit(weight, output channel, input channel)`
template <class Weights, class Visit>
void for_each_weight(const WeightGrid& grid, Weights& weights, const Visit& visit) {
  for (int output = 0; output < grid.outputs; ++output) {
    const int first = output / (grid.outputs / grid.groups) * grid.depth;
    for (int tap = 0; tap < grid.taps; ++tap) {
      auto* run = &weights[grid.index(output, tap)];
      for (int channel = 0; channel < grid.depth; ++channel) visit(run[channel], output, first + channel);
    }
  }
}

}  // namespace

Equalizer::Equalizer(Graph& graph, const QuantizeOptions& options, bool may_be_raised)
    : graph_(graph), options_(options) {
  if (activation_type(options) == DataType::kFloat32 && options.granularity == Granularity::kChannel) return;
  const std::vector<NodeId> order = execution_order(graph);
  std::vector<TensorId> parents(graph.tensors.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto root = [&](TensorId id) {
    while (parents[id] != id) id = parents[id] = parents[parents[id]];
    return id;
  };
  for (const NodeId id : order) {
    for (const int input : scaled_inputs({graph, id}))
      parents[root(graph.nodes[id].inputs[input])] = root(graph.nodes[id].outputs[0]);
  }

  std::map<TensorId, Group> found;
  std::vector<bool> is_pinned(graph.tensors.size());
  for (const auto* edges : {&graph.inputs, &graph.outputs}) {
    for (const TensorId id : *edges) is_pinned[root(id)] = true;
  }
  for (const NodeId id : order) {
    const NodeView node(graph, id);
    const std::vector<int> scaled = scaled_inputs(node);
    if (node.node().annotations.find<Exact>() != nullptr) {
      for (const TensorId output : node.node().outputs) is_pinned[root(output)] = true;
    }
    const int data = is_layer(node) ? linear_layout(node).data : -1;
    for (int input = 0; input < node.input_count(); ++input) {
      if (!node.has_input(input) || has_trait(node, kReadsOnlyShapes) || std::ranges::count(scaled, input) > 0)
        continue;
      const bool reads_channels = input == data && has_channels(node.input(input)) &&
                                  WeightGrid(node).groups * WeightGrid(node).depth == node.input(input).shape.back();
      if (reads_channels) found[root(node.input_id(input))].readers.push_back(id);
      if (!reads_channels) is_pinned[root(node.input_id(input))] = true;
    }
    const Activation activation = node.op() == Op::RELU6 ? Activation::kRelu6 : node.option(opt::activation);
    // A factor moves the cap of a ReLU6, which only matters past the samples' range. Eight bits clip there anyway.
    const bool may_move_cap = is_8_bit(activation_type(options)) && options.layers.empty() && !may_be_raised;
    const bool commutes = activation == Activation::kNone || activation == Activation::kRelu ||
                          (activation == Activation::kRelu6 && may_move_cap);
    for (const TensorId output : node.node().outputs) {
      Group& group = found[root(output)];
      group.tensors.push_back(output);
      if (data >= 0) group.writers.push_back(id);
      if (activation == Activation::kRelu6) group.capped.push_back(output);
      const bool is_ours = commutes && (data >= 0 || !scaled.empty()) && has_channels(graph.tensors[output]);
      if (!is_ours || graph.tensors[output].annotations.find<Calibrated>() != nullptr) is_pinned[root(output)] = true;
    }
  }
  for (auto& [id, group] : found) {
    if (is_pinned[id] || group.writers.empty() || group.readers.empty() || graph.tensors[id].shape.back() < 2) continue;
    group.factors.resize(graph.tensors[id].shape.back(), 1);
    for (const TensorId tensor : group.tensors)
      sightings_[tensor].halves.fill(std::vector<float>(group.factors.size()));
    groups_.push_back(std::move(group));
  }
  std::ranges::sort(groups_, {}, [](const Group& group) { return group.writers[0]; });
}

void Equalizer::see(TensorId tensor, std::span<const float> values) {
  const auto found = sightings_.find(tensor);
  if (found == sightings_.end()) return;
  std::vector<float>& half = found->second.halves[found->second.count++ % 2];
  const std::size_t channels = half.size();
  float* __restrict peaks = half.data();
  for (std::size_t start = 0; start + channels <= values.size(); start += channels) {
    for (std::size_t channel = 0; channel < channels; ++channel) {
      // A padding that only a max pool sees has no part in the range.
      const float size = std::abs(values[start + channel]);
      const float counted = size < 1e30F ? size : 0;
      peaks[channel] = counted > peaks[channel] ? counted : peaks[channel];
    }
  }
}

bool Equalizer::has_one_scale(NodeId layer) const {
  const auto* own = graph_.nodes[layer].annotations.find<NodePrecision>();
  return (own != nullptr ? own->granularity.value_or(options_.granularity) : options_.granularity) ==
         Granularity::kLayer;
}

std::vector<float> Equalizer::choose_factors(const Group& group) const {
  const std::size_t channels = group.factors.size();
  // How much of a shared range each channel takes, among those that grow with its factor and those that shrink.
  std::vector<float> growing(channels);
  std::vector<float> shrinking(channels);
  // Unbalanced depthwise weights under one scale lose more than a surge's clipping does.
  const auto needs_balance = [&](NodeId id) { return has_one_scale(id) && WeightGrid({graph_, id}).depth == 1; };
  const bool allows_surges =
      std::ranges::none_of(group.writers, needs_balance) && std::ranges::none_of(group.readers, needs_balance);
  for (const TensorId id : group.tensors) {
    if (activation_type(options_) == DataType::kFloat32) continue;
    std::vector<float> expected = fills(peaks_.at(id));
    if (allows_surges) {
      for (float& fill : expected) fill = std::min(std::max(fill, kLeastFill) * surges_.at(id), 1.0F);
    }
    take_larger(growing, expected);
  }
  for (const NodeId id : group.writers) {
    if (!has_one_scale(id)) continue;
    std::vector<float> sizes(channels);
    for_each_weight(WeightGrid({graph_, id}), weights_.at(id), [&](float weight, int output, int /*input*/) {
      sizes[output] = std::max(sizes[output], std::abs(weight));
    });
    take_larger(growing, fills(sizes));
  }
  bool is_free = true;
  for (const NodeId id : group.readers) {
    const WeightGrid grid({graph_, id});
    if (grid.depth == 1 && !has_one_scale(id)) continue;
    is_free = false;
    std::vector<float> rows(grid.outputs);
    for_each_weight(grid, weights_.at(id), [&](float weight, int output, int /*input*/) {
      rows[output] = std::max(rows[output], std::abs(weight));
    });
    if (has_one_scale(id)) std::ranges::fill(rows, std::ranges::max(rows));
    for_each_weight(grid, weights_.at(id), [&](float weight, int output, int input) {
      if (rows[output] > 0) shrinking[input] = std::max(shrinking[input], std::abs(weight) / rows[output]);
    });
  }

  // Since samples never show all, channels go only part of the way. The powers were fitted on four trained image
  // models.
  constexpr float kGrowingPower = 0.6F;
  const float shrinking_power = is_free ? 0 : options_.granularity == Granularity::kLayer ? 0.4F : 0.2F;
  std::vector<float> factors(channels);
  for (std::size_t channel = 0; channel < channels; ++channel) {
    factors[channel] = std::pow(std::max(shrinking[channel], kLeastFill), shrinking_power) /
                       std::pow(std::max(growing[channel], kLeastFill), kGrowingPower);
  }
  float top = 0;
  for (std::size_t channel = 0; channel < channels; ++channel) top = std::max(top, factors[channel] * growing[channel]);
  for (float& factor : factors) factor = top > 0 ? factor / top : 1;
  // A ReLU6 stays as it is, so a channel that reaches it cannot move, and no other may come to reach it.
  for (const TensorId id : group.capped) {
    for (std::size_t channel = 0; channel < channels; ++channel) {
      const float peak = peaks_.at(id)[channel];
      if (peak > 0) factors[channel] = std::min(factors[channel], kCap / peak);
    }
  }
  for (const TensorId id : group.capped) {
    for (std::size_t channel = 0; channel < channels; ++channel) {
      if (peaks_.at(id)[channel] >= kCap * group.factors[channel]) factors[channel] = 1;
    }
  }
  return factors;
}

void Equalizer::rescale(Group& group, const std::vector<float>& factors) {
  const auto multiply = [&](std::vector<float>& values) {
    std::ranges::transform(values, factors, values.begin(), std::multiplies());
  };
  multiply(group.factors);
  for (const TensorId id : group.tensors) multiply(peaks_[id]);
  for (const NodeId id : group.writers)
    for_each_weight(WeightGrid({graph_, id}), weights_[id],
                    [&](float& weight, int output, int /*input*/) { weight *= factors[output]; });
  for (const NodeId id : group.readers)
    for_each_weight(WeightGrid({graph_, id}), weights_[id],
                    [&](float& weight, int /*output*/, int input) { weight /= factors[input]; });
}

void Equalizer::apply() {
  for (const auto& [id, seen] : sightings_) {
    take_larger(peaks_[id] = seen.halves[0], seen.halves[1]);
    surges_[id] = seen.count > 1 ? surge_between(seen.halves) : 1;
  }
  std::erase_if(groups_, [&](const Group& group) { return std::ranges::max(peaks_[group.tensors[0]]) == 0; });
  for (const Group& group : groups_) {
    for (const auto* layers : {&group.writers, &group.readers}) {
      for (const NodeId id : *layers) {
        const std::span<const float> values = NodeView(graph_, id).input(1).data.as<float>();
        weights_.try_emplace(id, values.begin(), values.end());
      }
    }
  }
  // With one scale a layer, each group's factors change what is best for its neighbours.
  const int rounds = options_.granularity == Granularity::kLayer ? 4 : 1;
  for (int round = 0; round < rounds; ++round) {
    for (Group& group : groups_) rescale(group, choose_factors(group));
  }

  const auto replace = [&](NodeId layer, int input, std::vector<float> values) {
    const Tensor& old = graph_.tensors[graph_.nodes[layer].inputs[input]];
    graph_.nodes[layer].inputs[input] = graph_.add(make_constant(old.name, old.shape, std::move(values)));
  };
  for (auto& [id, values] : std::exchange(weights_, {})) replace(id, 1, std::move(values));
  for (const Group& group : groups_) {
    for (const TensorId id : group.tensors) graph_.tensors[id].annotations.set(ChannelFactors{group.factors});
    for (const NodeId id : group.writers) {
      const NodeView layer(graph_, id);
      const int bias = linear_layout(layer).bias;
      if (!layer.has_input(bias)) continue;
      std::vector<float> values(group.factors.size());
      std::ranges::transform(layer.input(bias).data.as<float>(), group.factors, values.begin(), std::multiplies());
      replace(id, bias, std::move(values));
    }
  }
}

}  // namespace hone
