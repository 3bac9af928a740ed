#include "quantize/mending/blame.h"

#include <algorithm>

#include "quantize/lower.h"
#include "quantize/mending/mend.h"
#include "quantize/mending/sensitivity.h"

namespace hone {
namespace {

/// In multiply-adds: a second or two each.
constexpr double kMeasuringBudget = 5e10;
constexpr double kBlamingBudget = 4e10;

std::vector<Measure> measure_values(const Judge& judge, const Module& module) {
  std::vector<Measure> measures = judge.measure(module);
  std::erase_if(measures, [](const Measure& measure) { return measure.kind != Measure::Kind::kValues; });
  return measures;
}

std::map<TensorId, double> blame_layers(const Graph& graph, const Sensitivity& sensitivity,
                                        const QuantizeOptions& options) {
  const Selection selection(graph, options, false);
  const auto rounding = [&](TensorId id, DataType type) {
    const TensorNoise& noise = sensitivity.tensors[id];
    return is_8_bit(type) ? noise.in_8_bits(graph.tensors[id]) : type == DataType::kInt16 ? noise.wide : 0;
  };
  std::map<TensorId, double> blame;
  std::map<TensorId, DataType> written = selection.input_types;
  for (const auto& [id, type] : selection.input_types) blame[id] = rounding(id, type);
  for (const NodeId id : selection.order) {
    const NodeView node(graph, id);
    if (node.output_count() == 0 || !is_float32(graph, node.output_id())) continue;
    const NodeForm& form = selection.forms[id];
    const Rung in_float = form.weights.type == DataType::kFloat32                   ? Rung::kFloat
                          : form.widens_weights || bit_width(form.weights.type) > 8 ? Rung::kWeightOnly
                                                                                    : Rung::kDynamicRange;
    double noise = own_noise(node,
                             is_8_bit(form.type)             ? Rung::k8Bits
                             : form.type == DataType::kInt16 ? Rung::k16Bits
                                                             : in_float,
                             sensitivity);
    const std::vector<TensorId> data = activations_of(node);
    for (const TensorId input : data) {
      if (written.contains(input) && bit_width(written.at(input)) > bit_width(form.type))
        noise += rounding(input, form.type);
    }
    for (const TensorId output : node.node().outputs) {
      written[output] = form.type;
      // A move of one tensor keeps its steps.
      if (!only_moves(node) || data.size() != 1) noise += rounding(output, form.type);
    }
    blame[node.output_id()] = noise;
  }
  for (const auto& [id, type] : selection.output_types) {
    if (written.contains(id) && bit_width(written.at(id)) > bit_width(type)) blame[id] += rounding(id, type);
  }
  return blame;
}

}  // namespace

Assessment assess(const Module& original, const Quantized& result, const Module& written,
                  const ModuleSamples& samples) {
  Assessment assessment;
  for (const auto& [graph, own] : samples) {
    const Judge judge(original, graph, own, kMeasuringBudget, result.options);
    for (Measure& measure : measure_values(judge, written)) assessment.measures.push_back(std::move(measure));
    if (graph != 0) continue;
    const Sensitivity sensitivity = measure_sensitivity(result.calibrated, judge, kBlamingBudget, 2, result.options);
    assessment.blame = blame_layers(result.calibrated.main(), sensitivity, result.options);
  }
  return assessment;
}

std::vector<std::pair<DataType, double>> find_working_types(const Module& original, const Quantized& result,
                                                            const ModuleSamples& samples) {
  std::vector<std::pair<DataType, double>> found = {{DataType::kInt16, HUGE_VAL}, {DataType::kFloat32, HUGE_VAL}};
  for (const auto& [graph, own] : samples) {
    const Judge judge(original, graph, own, kMeasuringBudget, result.options);
    for (auto& [type, least] : found) {
      const QuantizeOptions options{.type = type, .threads = result.options.threads};
      for (const Measure& measure : measure_values(judge, lower_to_integers(result.calibrated, options).module))
        least = std::min(least, decibels(measure.loss));
    }
  }
  std::erase_if(found, [](const auto& entry) { return !(entry.second >= kPromisedDecibels); });
  return found;
}

}  // namespace hone
