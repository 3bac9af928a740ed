#include "tools/report/accuracy.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "formats/samples/values.h"
#include "graph/topology.h"
#include "ops/registry.h"

namespace hone::tools {
namespace {

/// Of equal values the first wins, as in an ARG_MAX.
std::vector<std::size_t> top_of(std::span<const double> row, std::size_t count) {
  std::vector<std::size_t> order(row.size());
  std::iota(order.begin(), order.end(), 0);
  const auto key = [&](std::size_t index) { return std::pair(std::isnan(row[index]) ? HUGE_VAL : -row[index], index); };
  count = std::min(count, row.size());
  std::ranges::partial_sort(order, order.begin() + static_cast<std::ptrdiff_t>(count), {}, key);
  order.resize(count);
  return order;
}

/// The length of the last axis that has more than one value.
std::size_t class_count(const Shape& shape) {
  const auto last = std::find_if(shape.rbegin(), shape.rend(), [](std::int32_t size) { return size > 1; });
  return last == shape.rend() ? 1 : *last;
}

bool looks_like_scores(const Tensor& output) {
  const std::size_t classes = class_count(output.shape);
  const std::size_t rows = output.shape.size() == 2 ? output.shape[0] : 1;
  const bool is_row = output.shape.size() != 2 || output.shape[1] > 1;
  return is_float(output.type) && classes > 1 && is_row && std::cmp_equal(output.elements(), rows * classes);
}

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
  std::vector<Tensor> forms;
  for (const TensorId id : twins.original.graph().inputs) forms.push_back(twins.original.graph().tensors[id]);
  std::int64_t number = 0;
  for (; number != most; ++number) {
    const std::optional<Sample> sample = take_sample(twins.samples, forms, number);
    if (!sample) break;
    if (twins.progress) twins.progress(step, number, most.value_or(0));
    body(*sample);
  }
  return number;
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

Measured<LayerAccuracy> measure_layers(const Twins& twins) {
  // About two seconds. A tensor has so many values that a few samples settle its figure.
  constexpr double kMostElements = 3e7;
  const Graph& graph = twins.original.graph();
  const Graph& twin = twins.quantized.graph();
  std::vector<TensorPair> pairs;
  for (std::size_t index = 0; index < graph.inputs.size(); ++index)
    pairs.push_back({graph.inputs[index], twin.inputs.at(index)});
  for (const TensorPair& pair : match_layers(graph, twin)) pairs.push_back(pair);
  std::erase_if(pairs, [&](const TensorPair& pair) {
    const Tensor& tensor = graph.tensors[pair.a];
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
      total[index].add(as_read_by(reader, expected[index]), got);
      own[index].add(as_read_by(reader, alone[index]), got);
    }
  });
  const std::vector<NodeId> producers = find_producers(graph);
  for (std::size_t index = 0; index < pairs.size(); ++index) {
    const TensorId id = pairs[index].a;
    const std::string op = producers[id] == kNoNode ? "INPUT" : op_name(graph.nodes[producers[id]]);
    result.rows.push_back(
        {pairs[index], producers[id], graph.tensors[id].name, op, total[index].sqnr(), own[index].sqnr()});
  }
  return result;
}

}  // namespace hone::tools
