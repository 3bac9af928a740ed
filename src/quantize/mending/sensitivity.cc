#include "quantize/mending/sensitivity.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "graph/extract.h"
#include "ops/schema/registry.h"
#include "quantize/mending/gradients.h"
#include "quantize/mending/rounding_noise.h"
#include "quantize/quantize.h"
#include "quantize/runners.h"
#include "quantize/selection.h"

namespace hone {
namespace {

/// For what has no gradient: the share of its relative error that an index or a condition hands on, and the relative
/// noise of 8-bit weights in a recurrent layer.
constexpr double kSelectorShare = 0.1;
constexpr double kRecurrentNoise = 3e-4;

/// The ranges that a tensor would get by itself.
struct Grids {
  Range narrow;
  Range whole;
  Range wide;
};

Grids grids_of(const Graph& graph, const Selection& selection, TensorId id) {
  if (const auto masked = selection.masks.ranges.find(id); masked != selection.masks.ranges.end())
    return {masked->second.for_8_bits, masked->second.for_8_bits, masked->second.for_16_bits};
  const NodeId producer = selection.uses.producer(id);
  const Operator* declared = producer != kNoNode ? find_operator(graph.nodes[producer]) : nullptr;
  if (declared != nullptr && declared->quantization.kind == QuantizationRule::Kind::kFixed) {
    const Range range =
        spanned_range({{declared->quantization.scale}, {declared->quantization.zero_point}}, DataType::kInt8);
    return {range, range, range};
  }
  if (const auto* seen = graph.tensors[id].annotations.find<Calibrated>())
    return {seen->for_8_bits, seen->extremes, seen->for_16_bits};
  const Range range = graph.tensors[id].is_constant() ? mask_range(graph.tensors[id]) : Range();
  return {range, range, range};
}

class BackwardPass {
 public:
  BackwardPass(const Module& module, const Judge& judge, const QuantizeOptions& options)
      : graph_(module.graphs[judge.graph()]),
        judge_(judge),
        options_(options),
        selection_(graph_, options, false),
        tracer_(module, judge.graph(), options.threads),
        weight_steps_(graph_.nodes.size()),
        sums_(graph_.tensors.size()),
        result_{std::vector<TensorNoise>(graph_.tensors.size()), std::vector<NodeNoise>(graph_.nodes.size())} {}

  void add(std::int64_t sample) {
    tracer_.run(judge_.samples().at(sample));
    const Graph& traced = tracer_.graph();
    gradients_.assign(traced.tensors.size(), {});
    importances_.assign(traced.tensors.size(), 0);
    originals_.clear();
    for (const auto& [id, stand_in] : tracer_.stand_ins()) originals_[stand_in.tensor] = id;
    for (std::size_t output = 0; output < graph_.outputs.size(); ++output)
      seed(graph_.outputs[output], judge_.weights(sample, output));
    for (const NodeId id : backwards(with_stand_ins_in_place())) pass_node({traced, id});
    for (const TensorId id : graph_.inputs) note_tensor(id);
    for (TensorId id = 0; id < graph_.tensor_count(); ++id) {
      if (graph_.tensors[id].is_constant()) note_tensor(id);
    }
    ++count_;
  }

  Sensitivity result() {
    for (TensorId id = 0; id < graph_.tensor_count(); ++id) {
      const double elements = result_.tensors[id].elements / count_;
      result_.tensors[id] = sums_[id].mean(count_);
      result_.tensors[id].elements = elements;
    }
    for (NodeId id = 0; id < graph_.node_count(); ++id) {
      NodeNoise& noise = result_.nodes[id];
      noise = {noise.weights / count_, noise.multiply_adds / count_};
      const NodeView node(graph_, id);
      if (node.op() == Op::EMBEDDING_LOOKUP)
        noise.weights = result_.tensors[node.output_id()].by_row * lookup_coarseness();
      if (node.op() != Op::BATCH_MATMUL) continue;
      for (const TensorId input : node.node().inputs)
        noise.weights += graph_.tensors[input].is_constant() ? result_.tensors[input].narrow : 0;
    }
    return std::move(result_);
  }

 private:
  DataType narrow_type() const {
    const DataType type = activation_type(options_);
    return weight_type_for(type, options_);
  }
  double lookup_coarseness() const { return narrow_type() == DataType::kInt4 ? std::pow(255.0 / 14, 2) : 1; }

  /// The nodes that compute an attention's stand-ins come right after the attention itself.
  std::vector<NodeId> with_stand_ins_in_place() const {
    if (tracer_.stand_ins().empty()) return tracer_.order();
    std::vector<NodeId> order;
    std::vector<NodeId> added;
    std::ranges::partition_copy(tracer_.order(), std::back_inserter(order), std::back_inserter(added),
                                [&](NodeId id) { return id < graph_.node_count(); });
    std::ranges::sort(added);
    std::vector<NodeId> merged;
    auto next = added.begin();
    for (const NodeId id : order) {
      const auto stand_in = graph_.nodes[id].outputs.empty() ? tracer_.stand_ins().end()
                                                             : tracer_.stand_ins().find(graph_.nodes[id].outputs[0]);
      for (; stand_in != tracer_.stand_ins().end() && next != added.end() &&
             tracer_.graph().nodes[*next].outputs[0] <= stand_in->second.tensor;
           ++next)
        merged.push_back(*next);
      merged.push_back(id);
    }
    return merged;
  }

  float random_sign() { return (random_() & 0x10000U) != 0 ? 1 : -1; }

  void seed(TensorId id, std::vector<float> weights) {
    if (!is_float32(graph_, id)) importances_[id] = 1;
    if (!is_float32(graph_, id) || weights.size() != floats_of(*tracer_.value(id)).size()) return;
    for (float& weight : weights) weight = random_sign() * std::sqrt(weight);
    accumulate(id, std::move(weights));
  }

  void accumulate(TensorId id, Gradient gradient) {
    for (float& value : gradient) value = std::abs(value) < HUGE_VALF ? value : 0;
    if (gradients_[id].empty()) {
      gradients_[id] = std::move(gradient);
    } else {
      std::ranges::transform(gradients_[id], gradient, gradients_[id].begin(), std::plus());
    }
  }

  /// The tensor as a constant with the values of this run.
  Tensor traced_tensor(TensorId id) {
    const Tensor& tensor = tracer_.graph().tensors[id];
    const Value* value = tracer_.value(id);
    if (value == nullptr || (tensor.is_constant() && !tensor.is_variable)) return tensor;
    return {.type = tensor.type,
            .shape = value->shape(),
            .quantization = tensor.quantization,
            .data = value->as_constant()};
  }

  void note_tensor(TensorId id) {
    if (!is_float32(tracer_.graph(), id)) return;
    const auto original = originals_.find(id);
    const bool stands_in = original != originals_.end() && !tracer_.stand_ins().at(original->second).is_result;
    if (!stands_in && id >= graph_.tensor_count()) return;
    const TensorId own = stands_in ? original->second : id;
    const Tensor tensor = traced_tensor(id);
    result_.tensors[own].elements +=
        static_cast<double>(tensor.elements()) * (stands_in ? tracer_.stand_ins().at(own).stride : 1);
    if (gradients_[id].empty()) return;
    const Grids grids = grids_of(graph_, selection_, own);
    sums_[own].add(tensor, gradients_[id], grids.narrow, grids.whole, grids.wide);
  }

  /// Hands the gradient of an attention's result to its stand-in, whose few rows then speak for all.
  void thin_gradient(TensorId id, const StandIn& stand_in) {
    const Shape& shape = tracer_.value(id)->shape();
    const std::size_t rows = shape.end()[-2];
    const std::size_t width = shape.back();
    Gradient thinned;
    for (std::size_t row = 0; row * width < gradients_[id].size(); ++row) {
      if (row % rows % stand_in.stride != 0) continue;
      for (const float value : std::span(gradients_[id]).subspan(row * width, width))
        thinned.push_back(value * std::sqrt(static_cast<float>(stand_in.stride)));
    }
    gradients_[stand_in.tensor] = std::move(thinned);
  }

  void pass_node(const NodeView& node) {
    for (const TensorId id : node.node().outputs) note_tensor(id);
    if (node.output_count() == 0) return;
    if (const auto stand_in = tracer_.stand_ins().find(node.output_id()); stand_in != tracer_.stand_ins().end())
      return thin_gradient(node.output_id(), stand_in->second);
    const NodeId id = node.id();
    Extract alone = extract(node.graph(), std::span(&id, 1));
    for (std::size_t at = 0; at < alone.sources.size(); ++at)
      alone.graph.tensors[at] = traced_tensor(alone.sources[at]);
    const NodeView traced(alone.graph, 0);
    note_work(node, traced);

    std::vector<Gradient> of_outputs;
    double importance = 0;
    for (int output = 0; output < node.output_count(); ++output) {
      Gradient& gradient = of_outputs.emplace_back(std::exchange(gradients_[node.output_id(output)], {}));
      importance += importances_[node.output_id(output)];
      if (!gradient.empty()) importance += weighted_power(traced.output(output).data.as<float>(), gradient);
    }
    const bool has_gradient =
        std::ranges::any_of(of_outputs, [](const Gradient& gradient) { return !gradient.empty(); });
    if ((!has_gradient && importance == 0) || (has_trait(node, kReadsOnlyShapes))) return;
    for (int output = 0; output < node.output_count(); ++output)
      of_outputs[output].resize(traced.output(output).elements());
    if (id < graph_.node_count() && has_weights(node)) note_weights(node, traced, of_outputs[0], importance);
    pass_to_inputs(node, traced, std::move(of_outputs), importance);
  }

  void note_work(const NodeView& node, const NodeView& traced) {
    if (find_operator(node.node()) == nullptr) return;
    const auto work = static_cast<double>(multiply_adds(traced));
    if (const auto original = originals_.find(node.output_id()); original != originals_.end()) {
      result_.nodes[selection_.uses.producer(original->second)].multiply_adds +=
          work * tracer_.stand_ins().at(original->second).stride;
    } else if (node.id() < graph_.node_count()) {
      result_.nodes[node.id()].multiply_adds += work;
    }
  }

  void note_weights(const NodeView& node, const NodeView& traced, Gradient gradient, double importance) {
    if (!find_operator(node.node())->linear) {
      if (node.op() != Op::BATCH_MATMUL) result_.nodes[node.id()].weights += importance * kRecurrentNoise;
      return;
    }
    std::vector<float>& steps = weight_steps_[node.id()];
    if (steps.empty()) steps = weight_steps(node, narrow_type(), options_.granularity);
    pass_activation(traced, gradient);
    // A rough share; the trials make up for its error.
    constexpr double kLeftByCompensation = 0.5;
    result_.nodes[node.id()].weights +=
        weight_noise(traced, steps, gradient) * (options_.compensate_rounding ? kLeftByCompensation : 1);
  }

  void pass_to_inputs(const NodeView& node, const NodeView& traced, std::vector<Gradient> of_outputs,
                      double importance) {
    const auto is_empty = [&](TensorId id) { return id != kNoTensor && traced.graph().tensors[id].elements() == 0; };
    std::optional<std::vector<Gradient>> gradients;
    // A table's rounding shows in what is taken from it.
    if (activations_of(node).empty()) {
      gradients.emplace(node.input_count());
    } else if (std::ranges::none_of(traced.node().inputs, is_empty) &&
               std::ranges::none_of(traced.node().outputs, is_empty)) {
      try {
        gradients = input_gradients(traced, std::move(of_outputs), options_.threads);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): an odd form of an operator is one without a rule.
      }
    }
    // x != x only asks for NaN.
    if (!gradients && node.input_count() == 2 && node.input_id(0) == node.input_id(1)) return;
    const bool gives_floats = is_float32(node.graph(), node.output_id());
    for (int index = 0; index < node.input_count(); ++index) {
      const TensorId id = node.input_id(index);
      if (id == kNoTensor) continue;
      if (!is_float32(node.graph(), id)) {
        const bool selects = gives_floats && gradients &&
                             (!activations_of(node).empty() || has_trait(node, kPicks) || has_weights(node));
        importances_[id] = std::max(importances_[id], importance * (selects ? kSelectorShare : 1));
      } else if (gradients && !(*gradients)[index].empty()) {
        accumulate(id, std::move((*gradients)[index]));
      } else if (is_activation(node.graph(), id)) {
        accumulate(id, blind_gradient(traced.input(index).data.as<float>(), importance));
      }
    }
  }

  /// One by which the input's relative error becomes that of the outputs.
  Gradient blind_gradient(std::span<const float> values, double importance) {
    Gradient gradient(values.size(), 1);
    const double power = weighted_power(values, gradient);
    const auto size = static_cast<float>(power > 0 ? std::sqrt(importance / power) : 0);
    for (float& value : gradient) value = random_sign() * size;
    return gradient;
  }

  const Graph& graph_;
  const Judge& judge_;
  const QuantizeOptions& options_;
  Selection selection_;
  Tracer tracer_;
  std::mt19937 random_;
  /// By node.
  std::vector<std::vector<float>> weight_steps_;
  std::vector<RoundingNoise> sums_;
  Sensitivity result_;
  double count_ = 0;

  /// These are of one run, by tensor. What is no float has an importance: the loss if it were wholly wrong.
  std::vector<Gradient> gradients_;
  std::vector<double> importances_;
  std::map<TensorId, TensorId> originals_;
};

}  // namespace

bool has_weights(const NodeView& node) {
  const Operator* declared = find_operator(node.node());
  if (declared == nullptr || (declared->multiply_adds == nullptr && node.op() != Op::EMBEDDING_LOOKUP)) return false;
  const auto is_matrix = [&](TensorId id) {
    const bool is_constant = is_float32(node.graph(), id) && node.graph().tensors[id].is_constant();
    return is_constant && node.graph().tensors[id].shape.size() >= 2 && node.graph().tensors[id].elements() > 0;
  };
  return declared->linear ? is_matrix(node.input_id(declared->linear->weights))
                          : std::ranges::any_of(node.node().inputs, is_matrix);
}

double own_noise(const NodeView& node, Rung rung, const Sensitivity& sensitivity) {
  double noise = 0;
  if (!has_weights(node)) {
    for (const TensorId id : node.node().inputs) {
      // A constant that is only moved counts with the result.
      if (!is_float32(node.graph(), id) || !node.graph().tensors[id].is_constant() || only_moves(node)) continue;
      noise += rung == Rung::k8Bits    ? sensitivity.tensors[id].narrow
               : rung == Rung::k16Bits ? sensitivity.tensors[id].wide
                                       : 0;
    }
    return noise;
  }
  if (rung == Rung::kDynamicRange) {
    const bool has_rows = node.op() == Op::FULLY_CONNECTED || !find_operator(node.node())->linear;
    for (const TensorId id : activations_of(node))
      noise += has_rows ? sensitivity.tensors[id].by_row : sensitivity.tensors[id].by_run;
  }
  return rung == Rung::kFloat ? 0 : noise + sensitivity.nodes[node.id()].weights;
}

Sensitivity measure_sensitivity(const Module& calibrated, const Judge& judge, double budget, double least_samples,
                                const QuantizeOptions& options) {
  // Each value is passed over a dozen times, by plain loops.
  constexpr double kWorkOfATracedValue = 1000;
  constexpr double kMostSamples = 48;
  const std::int64_t wanted =
      std::llround(std::clamp(budget / judge.work().with_values_at(kWorkOfATracedValue), least_samples, kMostSamples));
  const std::vector<std::int64_t> numbers = spread_numbers(judge.samples().count, wanted);
  BackwardPass pass(calibrated, judge, options);
  for (std::int64_t done = 0; const std::int64_t number : numbers) {
    pass.add(number);
    if (options.progress) options.progress("tracing errors", ++done, std::ssize(numbers));
  }
  return pass.result();
}

}  // namespace hone
