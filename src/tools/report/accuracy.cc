#include "tools/report/accuracy.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "formats/samples/values.h"
#include "graph/topology.h"
#include "ops/schema/registry.h"
#include "quantize/mending/measures.h"
#include "quantize/thin_attention.h"
#include "tools/data/class_scores.h"
#include "tools/data/sample_sets.h"

namespace hone::tools {
namespace {

std::int64_t samples_within(double budget, double cost, std::int64_t least, std::int64_t most) {
  return std::llround(std::clamp(budget / std::max(cost, 1.0), static_cast<double>(least), static_cast<double>(most)));
}

double work_of(const Graph& graph) {
  double work = 0;
  for (const NodeId id : execution_order(graph)) {
    if (find_operator(graph.nodes[id]) != nullptr) work += static_cast<double>(multiply_adds({graph, id}));
  }
  return work;
}

/// Returns how many there were.
std::int64_t for_each_sample(const Twins& twins, std::string_view step, std::optional<std::int64_t> most,
                             const std::function<void(const Sample&)>& body) {
  const Samples samples = most ? thinned(twins.samples, *most) : twins.samples;
  for (std::int64_t number = 0; number < samples.count; ++number) {
    if (twins.progress) twins.progress(step, number, samples.count);
    body(samples.at(number));
  }
  return samples.count;
}

/// The ranges of logits are clipped on purpose, where their reader is flat. So they count as that reader sees them.
std::vector<double> as_read_by(Op reader, const Tensor& tensor) {
  std::vector<double> values = values_of(tensor);
  if (reader == Op::LOGISTIC) {
    for (double& value : values) value = 1 / (1 + std::exp(-value));
  } else if (reader == Op::TANH) {
    for (double& value : values) value = std::tanh(value);
  } else if (reader == Op::SOFTMAX && !tensor.shape.empty()) {
    for (std::size_t start = 0; start < values.size(); start += tensor.shape.back()) {
      const std::span<double> row = std::span(values).subspan(start, tensor.shape.back());
      const double largest = std::ranges::max(row);
      double sum = 0;
      for (double& value : row) sum += value = std::exp(value - largest);
      for (double& value : row) value /= sum;
    }
  }
  return values;
}

/// A mask or a padding that saturates has done its job.
void add_without_masks(Deviation& deviation, std::vector<double> wanted, std::vector<double> got) {
  for (std::size_t index = 0; index < std::min(wanted.size(), got.size()); ++index) {
    if (is_mask_value(static_cast<float>(wanted[index]))) wanted[index] = got[index] = 0;
  }
  deviation.add(wanted, got);
}

/// The scores of large attentions, and their masks.
std::set<TensorId> attention_sized_tensors(const Twins& twins) {
  Module module = *twins.original.module;
  std::set<TensorId> ids;
  for (const auto& [id, stand_in] : thin_attention(module, twins.original.index, shapes_of(twins.samples.at(0)))) {
    if (!stand_in.is_result) ids.insert(id);
  }
  const Graph& graph = twins.original.graph();
  for (const NodeId id : backwards(execution_order(graph))) {
    const Node& node = graph.nodes[id];
    const bool is_layer = find_operator(node) == nullptr || find_operator(node)->multiply_adds != nullptr;
    if (!is_layer && !node.outputs.empty() && ids.contains(node.outputs[0]))
      ids.insert(node.inputs.begin(), node.inputs.end());
  }
  return ids;
}

std::string output_name(const Entry& entry, TensorId id) {
  for (const Signature& signature : entry.module->signatures) {
    const auto port = std::ranges::find(signature.outputs, id, &Signature::Port::tensor);
    if (entry.index > 0 && signature.graph == entry.index && port != signature.outputs.end()) {
      return signature.key + "/" + port->name;
    }
  }
  return entry.graph().tensors[id].name;
}

}  // namespace

void MetricSums::add(Metric metric, double value) {
  sums_[static_cast<int>(metric)] += value;
  ++counts_[static_cast<int>(metric)];
}

double MetricSums::mean(Metric metric) const {
  const auto index = static_cast<int>(metric);
  return counts_[index] == 0 ? 0 : sums_[index] / counts_[index];
}

void MetricSums::add(std::span<const double> expected, std::span<const double> actual, std::size_t classes) {
  if (expected.empty()) return;
  double peak = 0;
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const double error = std::abs(expected[index] - actual[index]);
    peak = std::max(peak, error);
    add(Metric::kMae, error);
    add(Metric::kMse, error * error);
    if (expected[index] != 0) add(Metric::kMape, 100 * error / std::abs(expected[index]));
  }
  const auto [lowest, highest] = std::ranges::minmax(expected);
  if (highest > lowest) add(Metric::kMpeir, peak / (highest - lowest));
  for (std::size_t start = 0; start + classes <= expected.size(); start += classes) {
    const std::vector<std::size_t> wanted = top_of(expected.subspan(start, classes), 5);
    const std::vector<std::size_t> got = top_of(actual.subspan(start, classes), 5);
    add(Metric::kTop1Match, wanted[0] == got[0] ? 1 : 0);
    for (const std::size_t index : wanted) add(Metric::kTop5Match, static_cast<double>(std::ranges::count(got, index)));
  }
}

Measured<OutputAccuracy> measure_outputs(const Twins& twins, Extent extent) {
  // About two seconds on one core.
  constexpr double kMostMultiplyAdds = 8e10;
  const Graph& graph = twins.original.graph();
  Trial original(twins.original, graph.outputs, twins.options);
  Trial quantized(twins.quantized, twins.quantized.graph().outputs, twins.options);
  Measured<OutputAccuracy> result;
  for (const TensorId id : graph.outputs) result.rows.push_back({.name = output_name(twins.original, id)});
  std::optional<std::int64_t> most;
  if (extent == Extent::kQuick) most = samples_within(kMostMultiplyAdds, work_of(graph), 8, 256);

  result.samples = for_each_sample(twins, "measuring outputs", most, [&](const Sample& sample) {
    const std::vector<Tensor> expected = original.run(sample);
    const std::vector<Tensor> actual = quantized.run(sample);
    for (std::size_t index = 0; index < result.rows.size(); ++index) {
      OutputAccuracy& row = result.rows[index];
      row.difference.shapes_fit &= expected[index].shape == actual.at(index).shape;
      if (!row.difference.shapes_fit) continue;
      const std::vector<double> wanted = values_of(expected[index]);
      const std::vector<double> got = values_of(actual[index]);
      row.difference.deviation.add(wanted, got);
      row.looks_like_scores = looks_like_scores(expected[index]);
      if (row.looks_like_scores || extent == Extent::kAllSamples) {
        row.metrics.add(wanted, got, class_count(expected[index].shape));
      }
    }
  });
  return result;
}

Measured<LayerAccuracy> measure_layers(const Twins& twins, const std::map<TensorId, double>& blame) {
  // About two seconds. A tensor has so many values that a few samples settle its figure.
  constexpr double kMostElements = 3e7;
  const Graph& graph = twins.original.graph();
  const Graph& twin = twins.quantized.graph();
  std::vector<TensorPair> pairs;
  for (std::size_t index = 0; index < graph.inputs.size(); ++index)
    pairs.push_back({graph.inputs[index], twin.inputs.at(index)});
  for (const TensorPair& pair : match_layers(graph, twin)) pairs.push_back(pair);
  const std::set<TensorId> too_large = attention_sized_tensors(twins);
  std::erase_if(pairs, [&](const TensorPair& pair) {
    const Tensor& tensor = graph.tensors[pair.a];
    if (too_large.contains(pair.a)) return true;
    return tensor.type != DataType::kFloat32 || tensor.size_depends_on_data ||
           tensor.shape != twin.tensors[pair.b].shape;
  });
  std::vector<TensorId> in_original;
  std::vector<TensorId> in_twin;
  double elements = 0;
  for (const TensorPair& pair : pairs) {
    in_original.push_back(pair.a);
    in_twin.push_back(pair.b);
    elements += static_cast<double>(graph.tensors[pair.a].elements());
  }
  Trial original(twins.original, in_original, twins.options);
  Trial quantized(twins.quantized, in_twin, twins.options);
  Trial isolated(twins.original, in_original, twins.options);
  for (const TensorId id : in_original) isolated.cut(id);

  const Uses uses(graph, execution_order(graph));
  std::vector<Deviation> total(pairs.size());
  std::vector<Deviation> own(pairs.size());
  Measured<LayerAccuracy> result;
  const std::int64_t most = samples_within(kMostElements, elements, 2, 32);
  result.samples = for_each_sample(twins, "measuring layers", most, [&](const Sample& sample) {
    const std::vector<Tensor> expected = original.run(sample);
    const std::vector<Tensor> actual = quantized.run(sample);
    Sample inputs = sample;
    inputs.insert(inputs.end(), actual.begin(), actual.end());
    const std::vector<Tensor> alone = isolated.run(inputs);
    for (std::size_t index = 0; index < pairs.size(); ++index) {
      const std::optional<NodeId> sole = uses.sole_consumer(pairs[index].a);
      const Op reader = sole ? graph.nodes[*sole].op : Op::CUSTOM;
      const std::vector<double> got = as_read_by(reader, actual[index]);
      add_without_masks(total[index], as_read_by(reader, expected[index]), got);
      add_without_masks(own[index], as_read_by(reader, alone[index]), got);
    }
  });
  const std::vector<NodeId> producers = find_producers(graph);
  for (std::size_t index = 0; index < pairs.size(); ++index) {
    const TensorId id = pairs[index].a;
    const std::string op = producers[id] == kNoNode ? "INPUT" : op_name(graph.nodes[producers[id]]);
    result.rows.push_back({pairs[index], producers[id], graph.tensors[id].name, op, total[index].sqnr(),
                           own[index].sqnr(), decibels(blame.contains(id) ? blame.at(id) : 0)});
  }
  return result;
}

}  // namespace hone::tools
