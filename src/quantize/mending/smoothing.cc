#include "quantize/mending/smoothing.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "quantize/exact_values.h"
#include "quantize/moments.h"

namespace hone {
namespace {

using Factors = std::vector<float>;

/// By how much the noise must fall for a change that folds away, and for one that adds a node.
constexpr double kLeastFoldedGain = 1.5;
constexpr double kLeastPaidGain = 2;
/// All samples overshoot less than half of them do, and a wider range has room for the rest.
constexpr double kMostOvershoot = 2;

bool is_free(const NodeView& node) {
  return node.node().annotations.find<Exact>() == nullptr && node.node().annotations.find<NodePrecision>() == nullptr;
}

/// One whose every output reads every channel.
bool is_dense_layer(const NodeView& node) {
  if ((node.op() != Op::FULLY_CONNECTED && node.op() != Op::CONV_2D) || !has_weights(node) || !is_free(node))
    return false;
  return !node.input(0).shape.empty() && node.input(1).shape.back() == node.input(0).shape.back() &&
         (!node.has_input(2) || node.input(2).is_constant());
}

/// The channels above `level` come down toward it, all the way at a power of 1. Quieter ones stay.
Factors toward(float level, const std::vector<float>& peaks, float power = 1) {
  Factors factors(peaks.size());
  std::ranges::transform(peaks, factors.begin(),
                         [&](float peak) { return peak > level ? std::pow(level / peak, power) : 1; });
  return factors;
}

double largest_after(const std::vector<float>& peaks, const Factors& factors) {
  double largest = 0;
  for (std::size_t channel = 0; channel < peaks.size(); ++channel)
    largest = std::max<double>(largest, peaks[channel] * factors[channel]);
  return largest;
}

struct Peaks {
  std::vector<float> of_channels;
  /// How far down the loud channels may come.
  float level = 0;
};

/// Other inputs wake channels that the samples left quiet, and those must still fit. So the level starts at the median,
/// and rises until factors that are fitted to either half of the samples hold for the other half.
Peaks peaks_and_level(const ChannelPeaks& halves) {
  Peaks peaks{halves[0]};
  std::ranges::transform(halves[0], halves[1], peaks.of_channels.begin(), std::ranges::max);
  std::vector<float> sorted = peaks.of_channels;
  std::ranges::sort(sorted);
  const auto holds = [&](int fitted) {
    return largest_after(halves[1 - fitted], toward(peaks.level, halves[fitted])) <= kMostOvershoot * peaks.level;
  };
  peaks.level = std::max({sorted[sorted.size() / 2], sorted.back() / 1024, std::numeric_limits<float>::min()});
  while (peaks.level < sorted.back() && !(holds(0) && holds(1))) peaks.level *= 1.25F;
  return peaks;
}

/// How much the weights' noise counts beside that of inputs which are rounded over their peak. A channel's usual size
/// is a small part of its peak, and compensated rounding hides most of the weights' errors.
constexpr double kWeightShare = 0.01;
/// The same where each row will have a range of its own, which is mostly far inside the peak. On MiniLM, DistilBERT
/// and Whisper, 0.2 to 0.5 did best of shares from 0.01 to 1.5.
constexpr double kWeightShareBesideRows = 0.4;

/// In a layer's outputs, from rounding its scaled inputs and its weights.
double noise_with(const NodeView& layer, const std::vector<float>& peaks, const Factors& factors, double weight_share) {
  const std::span<const float> weights = layer.input(1).data.as<float>();
  const std::size_t row_size = weights.size() / layer.input(1).shape[0];
  double weight_power = 0;
  double weight_steps = 0;
  for (std::size_t row = 0; row < weights.size(); row += row_size) {
    float largest = 0;
    for (std::size_t start = row; start < row + row_size; start += factors.size()) {
      float power = 0;
      for (std::size_t channel = 0; channel < factors.size(); ++channel) {
        const float weight = weights[start + channel] / factors[channel];
        power += weight * weight;
        largest = std::max(largest, std::abs(weight));
      }
      weight_power += power;
    }
    weight_steps += double{largest} * largest;
  }
  double input_power = 0;
  for (std::size_t channel = 0; channel < peaks.size(); ++channel)
    input_power += std::pow(peaks[channel] * factors[channel], 2);
  const double taps = static_cast<double>(row_size) / static_cast<double>(factors.size());
  return std::pow(largest_after(peaks, factors), 2) * weight_power + weight_share * weight_steps * input_power * taps;
}

class Smoother {
 public:
  Smoother(Graph& graph, Audience audience)
      : graph_(graph),
        is_for_integers_(audience == Audience::kIntegerHardware),
        order_(execution_order(graph)),
        uses_(graph, order_) {}

  int smooth() {
    const TensorId tensors = graph_.tensor_count();
    int count = 0;
    for (TensorId id = 0; id < tensors; ++id) count += smooth_input(id) ? 1 : 0;
    for (const NodeId id : order_) count += is_for_integers_ && smooth_output(id) ? 1 : 0;
    return count;
  }

 private:
  Peaks peaks_of(TensorId id) const {
    const Tensor& tensor = graph_.tensors[id];
    const auto* seen = tensor.annotations.find<Calibrated>();
    const bool is_known = seen != nullptr && !seen->was_not_finite && seen->extremes.width() > 0 &&
                          !tensor.shape.empty() && std::ssize(seen->channel_peaks[0]) == tensor.shape.back();
    return is_known ? peaks_and_level(seen->channel_peaks) : Peaks();
  }

  /// `factors` go along the last axis, or with `by_rows` along the first. A scalar becomes a vector.
  void scale_constant(NodeId node, int input, const Factors& factors, bool by_rows = false) {
    const Tensor& constant = graph_.tensors[graph_.nodes[node].inputs[input]];
    const std::span<const float> given = constant.data.as<float>();
    std::vector<float> values(std::max(given.size(), factors.size()));
    const std::size_t run = by_rows ? values.size() / factors.size() : 1;
    for (std::size_t start = 0; start < values.size(); start += run * factors.size()) {
      for (std::size_t channel = 0, at = start; channel < factors.size(); ++channel) {
        for (const std::size_t end = at + run; at < end; ++at)
          values[at] = given[given.size() == 1 ? 0 : at] * factors[channel];
      }
    }
    const Shape shape = given.size() == values.size() ? constant.shape : Shape{to_size(std::ssize(values))};
    graph_.nodes[node].inputs[input] = graph_.add(make_constant(constant.name, shape, std::move(values)));
  }

  static Factors inverted(Factors factors) {
    for (float& factor : factors) factor = 1 / factor;
    return factors;
  }

  TensorId add_twin(TensorId id) {
    const Tensor& tensor = graph_.tensors[id];
    return graph_.add(Tensor{.name = tensor.name + "/smoothed", .shape = tensor.shape, .signature = tensor.signature});
  }

  void add_product(TensorId from, TensorId to, const Factors& factors) {
    const TensorId constant =
        graph_.add(make_constant(graph_.tensors[from].name + "/factors", {to_size(std::ssize(factors))}, factors));
    graph_.add(Node{.op = Op::MUL, .inputs = {from, constant}, .outputs = {to}});
  }

  /// The shifts and the scale that end a norm, from the last back, if nothing else needs what they write.
  std::vector<NodeId> affine_before(TensorId id) const {
    std::vector<NodeId> nodes;
    const std::int32_t channels = graph_.tensors[id].shape.back();
    for (NodeId producer = uses_.producer(id); producer != kNoNode; producer = uses_.producer(id)) {
      const NodeView node(graph_, producer);
      if ((node.op() != Op::ADD && node.op() != Op::MUL) || !is_free(node) || !node.input(1).is_constant() ||
          node.option(opt::activation) != Activation::kNone || node.input(0).shape != node.output().shape)
        break;
      const Tensor& constant = node.input(1);
      if (constant.elements() != 1 && (constant.elements() != channels || constant.shape.back() != channels)) break;
      nodes.push_back(producer);
      if (node.op() == Op::MUL) return nodes;
      id = node.input_id(0);
      if (!uses_.sole_consumer(id)) break;
    }
    return {};
  }

  /// On a processor, a MUL in front of these layers costs about a hundredth of their time.
  bool dwarfs_a_product(const std::vector<NodeId>& layers) const {
    constexpr int kLeastOutputs = 256;
    int outputs = 0;
    for (const NodeId id : layers) {
      const NodeView layer(graph_, id);
      if (layer.op() == Op::FULLY_CONNECTED) outputs += layer.input(1).shape[0];
    }
    return outputs >= kLeastOutputs;
  }

  bool smooth_input(TensorId id) {
    const Peaks known = peaks_of(id);
    const std::vector<float>& peaks = known.of_channels;
    std::vector<NodeId> layers = uses_.consumers(id);
    std::erase_if(layers, [&](NodeId reader) {
      return graph_.nodes[reader].inputs[0] != id || !is_dense_layer({graph_, reader});
    });
    if (peaks.empty() || layers.empty() || uses_.producer(id) == kNoNode) return false;
    const bool has_other_readers = uses_.is_graph_output(id) || layers.size() < uses_.consumers(id).size();
    const std::vector<NodeId> affine = has_other_readers ? std::vector<NodeId>() : affine_before(id);
    if (affine.empty() && !is_for_integers_ && !dwarfs_a_product(layers)) return false;

    const auto noise = [&](const Factors& factors) {
      double total = 0;
      for (const NodeId layer : layers) {
        const bool has_rows = !is_for_integers_ && graph_.nodes[layer].op == Op::FULLY_CONNECTED;
        total += noise_with({graph_, layer}, peaks, factors, has_rows ? kWeightShareBesideRows : kWeightShare);
      }
      return total;
    };
    Factors best;
    double least = noise(Factors(peaks.size(), 1)) / (affine.empty() ? kLeastPaidGain : kLeastFoldedGain);
    for (const float power : {0.3F, 0.5F, 0.7F, 1.0F}) {
      const Factors factors = toward(known.level, peaks, power);
      if (const double tried = noise(factors); tried < least) std::tie(least, best) = std::pair(tried, factors);
    }
    if (best.empty()) return false;

    TensorId scaled = id;
    if (affine.empty()) add_product(id, scaled = add_twin(id), best);
    for (const NodeId node : affine) {
      scale_constant(node, 1, best);
      graph_.tensors[graph_.nodes[node].outputs[0]].annotations.set(ChannelFactors{best});
    }
    for (const NodeId layer : layers) {
      graph_.nodes[layer].inputs[0] = scaled;
      scale_constant(layer, 1, inverted(best));
    }
    return true;
  }

  /// Weights have a scale for each output anyway, so the layer can level its channels for nothing.
  bool smooth_output(NodeId id) {
    const NodeView layer(graph_, id);
    if (!is_dense_layer(layer) || layer.option(opt::activation) != Activation::kNone) return false;
    const TensorId output = layer.output_id();
    const auto [peaks, level] = peaks_of(output);
    if (peaks.empty() || uses_.is_graph_output(output)) return false;
    const Factors factors = toward(level, peaks);
    double spread = 0;
    for (const float factor : factors) spread += 1 / (double{factor} * factor * static_cast<double>(factors.size()));
    if (std::pow(std::ranges::max(peaks) / largest_after(peaks, factors), 2) < kLeastPaidGain * spread) return false;
    const bool has_bias = layer.has_input(2);
    scale_constant(id, 1, factors, true);
    if (has_bias) scale_constant(id, 2, factors);
    const TensorId levelled = add_twin(output);
    graph_.nodes[id].outputs[0] = levelled;
    add_product(levelled, output, inverted(factors));
    return true;
  }

  Graph& graph_;
  bool is_for_integers_;
  /// Both are from before any change.
  std::vector<NodeId> order_;
  Uses uses_;
};

}  // namespace

int smooth_outliers(Graph& graph, Audience audience) { return Smoother(graph, audience).smooth(); }

}  // namespace hone
