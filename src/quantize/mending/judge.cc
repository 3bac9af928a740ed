#include "quantize/mending/judge.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/float16.h"
#include "base/text.h"
#include "graph/range.h"
#include "graph/topology.h"
#include "ops/reference/activation.h"
#include "ops/schema/control_flow.h"
#include "ops/schema/registry.h"
#include "quantize/mending/gradients.h"
#include "quantize/mending/output_parts.h"
#include "quantize/runners.h"

namespace hone {
namespace {

using enum Measure::Kind;

constexpr double kWorkOfAValue = 16;
constexpr std::int64_t kLeastJudged = 8;
constexpr std::int64_t kMostJudged = 512;
constexpr std::size_t kMostAnswerBytes = std::size_t{256} << 20;
/// A sample with no detection is judged as if it had one at the threshold.
constexpr double kLeastDetectionSignal = 0.25;
constexpr double kWholeNumberSignal = 1e-4;

bool has_state(const Module& module) {
  return std::ranges::any_of(module.graphs, [](const Graph& graph) {
    return std::ranges::any_of(graph.tensors, &Tensor::is_variable) ||
           std::ranges::count(graph.nodes, Op::ASSIGN_VARIABLE, &Node::op) > 0;
  });
}

std::vector<float> reals_of(const Tensor& tensor) {
  if (tensor.type == DataType::kFloat32 || tensor.type == DataType::kComplex64)
    return {tensor.data.as<float>().begin(), tensor.data.as<float>().end()};
  std::vector<float> values;
  const auto widen = [&]<class T>(T) {
    for (const T value : tensor.data.as<T>()) values.push_back(static_cast<float>(value));
  };
  if (tensor.type == DataType::kFloat64) widen(double());
  if (tensor.type == DataType::kUInt8) widen(std::uint8_t());
  if (tensor.type == DataType::kInt16) widen(std::int16_t());
  if (tensor.type == DataType::kFloat16) {
    for (const std::uint16_t half : tensor.data.as<std::uint16_t>()) values.push_back(float16_to_float(half));
  }
  return values;
}

bool are_probabilities(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return value >= 0 && value <= 1; });
}

bool is_in_part(const std::vector<std::uint8_t>& parts, std::size_t index, int part) {
  return part == 0 || parts[index] == part;
}

Work work_of_run(const Module& module, int graph, const Sample& sample) {
  Graph sized = module.graphs[graph];
  for (std::size_t position = 0; position < sample.size(); ++position)
    sized.tensors[sized.inputs[position]].shape = sample[position].shape;
  CallShapes calls(module);
  in_module(module, [&] { infer_shapes(sized, std::ref(calls)); });
  Work work;
  for (const NodeId id : execution_order(sized)) {
    if (find_operator(sized.nodes[id]) != nullptr)
      work.multiply_adds += static_cast<double>(multiply_adds({sized, id}));
    for (const TensorId output : sized.nodes[id].outputs)
      work.values += static_cast<double>(sized.tensors[output].elements());
  }
  return work;
}

}  // namespace

Judge::Judge(const Module& original, int graph, const Samples& samples, double budget, const QuantizeOptions& options)
    : graph_(graph),
      options_(options),
      work_(work_of_run(original, graph, samples.at(0))),
      numbers_(spread_numbers(
          samples.count,
          std::llround(std::clamp<double>(budget / work_.with_values_at(kWorkOfAValue), kLeastJudged, kMostJudged)))),
      may_hold_out_(samples.count >= kLeastToHoldOut && !has_state(original) &&
                    options.ranges != RangeMethod::kMovingAverage),
      given_count_(samples.count) {
  if (has_state(original)) std::iota(numbers_.begin(), numbers_.end(), 0);
  Module labelled = original;
  const std::vector<OutputParts> parts = add_part_labels(labelled.graphs[graph]);
  AnswerRunner runner(std::move(labelled), graph, options.threads);
  for (std::size_t bytes = 0; expected_.size() < numbers_.size() && bytes < kMostAnswerBytes;) {
    const std::vector<Tensor> outputs = runner.run(samples.at(numbers_[expected_.size()]));
    std::vector<Answer>& answers = expected_.emplace_back();
    for (std::size_t output = 0; output < parts.size(); ++output) {
      Answer& answer = answers.emplace_back(Answer{reals_of(outputs[output]), outputs[output].shape});
      if (!is_float(outputs[output].type)) answer.stored = outputs[output].data;
      if (!parts[output].names.empty()) {
        for (const float label : outputs[parts[output].labels].data.as<float>())
          answer.parts.push_back(static_cast<std::uint8_t>(label));
      }
      bytes += outputs[output].data.size();
    }
    if (options.progress) options.progress("running in float", std::ssize(expected_), std::ssize(numbers_));
  }
  numbers_.resize(expected_.size());
  is_held_out_.resize(expected_.size());
  samples_ = some_of(samples, numbers_);
  for (std::size_t output = 0; output < parts.size(); ++output)
    choose_measures(original.graphs[graph], output, parts[output].names);
  for (const Measure& measure : measures_) {
    double signal = 0;
    for (const std::vector<Answer>& answers : expected_)
      signal += compare(measure, answers[measure.output], answers[measure.output]).whole;
    signals_.push_back(signal / static_cast<double>(expected_.size()));
  }
}

std::vector<std::size_t> Judge::extreme_samples() const {
  std::vector<std::size_t> found;
  for (std::size_t output = 0; output < expected_[0].size(); ++output) {
    std::vector<Range> ranges;
    for (const std::vector<Answer>& answers : expected_) {
      Range& range = ranges.emplace_back();
      for (const float value : answers[output].values)
        range.include(is_mask_value(value) ? Range() : Range{value, value});
    }
    const auto highest = std::ranges::max_element(ranges, {}, &Range::high);
    const auto lowest = std::ranges::min_element(ranges, {}, &Range::low);
    if (highest->high > 0) found.push_back(highest - ranges.begin());
    if (lowest->low < 0) found.push_back(lowest - ranges.begin());
  }
  return found;
}

std::vector<std::int64_t> Judge::hold_out() {
  if (!may_hold_out_) return {};
  std::set<std::int64_t> held;
  for (const std::int64_t at : spread_numbers(samples_.count, std::min(given_count_ / 4, samples_.count / 2))) {
    is_held_out_[at] = true;
    held.insert(numbers_[at]);
  }
  for (const std::size_t at : extreme_samples()) {
    if (std::ssize(held) < given_count_ * 3 / 8) held.insert(numbers_[at]);
  }
  held_out_count_ = std::ssize(held);
  return {held.begin(), held.end()};
}

void Judge::choose_measures(const Graph& graph, std::size_t output, std::vector<std::string> parts) {
  const Tensor& tensor = graph.tensors[graph.outputs[output]];
  const std::string subject = "output " + quote(tensor.name);
  // Bytes that use their upper half are pixels, and not classes.
  const auto reaches_high = [&](const std::vector<Answer>& answers) {
    return std::ranges::any_of(answers[output].values, [](float value) { return std::abs(value) > 200; });
  };
  if (!is_float(tensor.type) && tensor.type != DataType::kComplex64 && std::ranges::none_of(expected_, reaches_high))
    return measures_.push_back({kIntegers, output, 0, subject});
  measures_.push_back({kValues, output, 0, subject});
  if (tensor.type != DataType::kFloat32) return;
  const bool has_classes = holds_class_scores(output);
  if (has_classes) measures_.push_back({kChoices, output, 0, subject});
  // Some classes are simply rare.
  if (parts.empty() && !(has_classes && are_probabilities(expected_[0][output].values)))
    parts = find_unseen_parts(output);
  // A detector's scores count anchors before their last axis.
  const bool may_detect = !has_classes || expected_[0][output].shape.back() == 1;
  const bool all_detect = may_detect && holds_detections(output, 0);
  for (int part = 0; part <= std::ssize(parts); ++part) {
    const std::string name = part == 0 ? subject : fmt::format("part {} of {}", quote(parts[part - 1]), subject);
    if (part > 0) measures_.push_back({kValues, output, part, name});
    if (part == 0 ? all_detect : may_detect && !all_detect && holds_detections(output, part))
      measures_.push_back({kDetections, output, part, name});
    if (holds_whole_numbers(output, part)) measures_.push_back({kWholeNumbers, output, part, name});
  }
}

std::vector<std::string> Judge::find_unseen_parts(std::size_t output) {
  std::vector<Tensor> values;
  for (const std::vector<Answer>& answers : expected_)
    values.push_back(borrowed(answers[output].values, answers[output].shape));
  const ChannelGroups groups = group_channels(values);
  for (std::vector<Answer>& answers : expected_) {
    if (!groups.labels.empty()) answers[output].parts = groups.spread_over(answers[output].shape);
  }
  return groups.names;
}

bool Judge::holds_whole_numbers(std::size_t output, int part) const {
  Range range;
  for (const std::vector<Answer>& answers : expected_) {
    const Answer& answer = answers[output];
    for (std::size_t index = 0; index < answer.values.size(); ++index) {
      const float value = answer.values[index];
      if (!is_in_part(answer.parts, index, part) || is_mask_value(value)) continue;
      if (value != std::trunc(value)) return false;
      range.include({value, value});
    }
  }
  return range.width() > 1;
}

bool Judge::holds_class_scores(std::size_t output) const {
  std::int64_t rows = 0;
  std::int64_t winners = 0;
  const Shape first_input = samples_.at(0).empty() ? Shape() : samples_.at(0)[0].shape;
  for (const std::vector<Answer>& answers : expected_) {
    const Answer& answer = answers[output];
    const std::size_t classes = class_count(answer.shape);
    const bool has_batch = answer.shape.size() == 2 && !first_input.empty() && answer.shape[0] == first_input[0];
    if (classes < 2 || (answer.values.size() != classes && !has_batch)) return false;
    for (std::size_t start = 0; start < answer.values.size(); start += classes, ++rows)
      winners += has_a_winner(std::span(answer.values).subspan(start, classes)) ? 1 : 0;
  }
  return 2 * winners > rows;
}

bool Judge::holds_detections(std::size_t output, int part) const {
  // A sigmoid gives under 5% below this.
  constexpr float kRejected = -3;
  std::int64_t count = 0;
  std::int64_t rejected = 0;
  for (const std::vector<Answer>& answers : expected_) {
    const Answer& answer = answers[output];
    for (std::size_t index = 0; index < answer.values.size(); ++index) {
      if (!is_in_part(answer.parts, index, part) || is_mask_value(answer.values[index])) continue;
      ++count;
      rejected += answer.values[index] < kRejected ? 1 : 0;
    }
  }
  return 4 * rejected > 3 * count;
}

LossTerms Judge::compare(const Measure& measure, const Answer& expected, const Answer& actual) {
  const bool fits = expected.shape == actual.shape;
  if (measure.kind == kIntegers) {
    const std::int64_t count = element_count(expected.shape);
    LossTerms terms{fits ? 0 : static_cast<double>(std::max<std::int64_t>(count, 1)), static_cast<double>(count)};
    for (std::int64_t index = 0; fits && index < count; ++index) {
      const auto element = [&](const Answer& answer) {
        const std::size_t size = answer.stored.size() / count;
        return answer.stored.view().subspan(index * size, size);
      };
      terms.loss += std::ranges::equal(element(expected), element(actual)) ? 0 : 1;
    }
    return terms;
  }
  LossTerms terms;
  double lost_masks = 0;
  for (std::size_t index = 0; index < expected.values.size(); ++index) {
    if (!is_in_part(expected.parts, index, measure.part)) continue;
    float wanted = expected.values[index];
    float got = fits ? actual.values[index] : 0;
    if (is_mask_value(wanted)) {
      lost_masks +=
          wanted == got || std::abs(got / wanted - 1) < 0.1 || (std::isnan(wanted) && std::isnan(got)) ? 0 : 1;
      continue;
    }
    if (measure.kind == kDetections) std::tie(wanted, got) = std::pair(logistic(wanted), logistic(got));
    lost_masks += std::isfinite(got) ? 0 : 1;
    terms.loss += std::isfinite(got) ? std::pow(double{wanted} - got, 2) : 0;
    terms.whole += measure.kind == kWholeNumbers ? kWholeNumberSignal : double{wanted} * wanted;
  }
  if (measure.kind == kDetections) terms.whole = std::max(terms.whole, kLeastDetectionSignal);
  if (lost_masks > 0) terms.loss += terms.whole = std::max(terms.whole, 1.0);
  return terms;
}

std::vector<Measure> Judge::measure(const Module& quantized) const {
  std::vector<std::vector<LossTerms>> all(measures_.size());
  std::vector<std::vector<LossTerms>> held_out(measures_.size());
  std::vector<std::vector<Lead>> leads(measures_.size());
  AnswerRunner runner(quantized, graph_, options_.threads);
  for (std::int64_t sample = 0; sample < samples_.count; ++sample) {
    std::vector<Answer> answers;
    for (const Tensor& output : runner.run(samples_.at(sample)))
      answers.push_back({reals_of(output), output.shape, {}, output.data});
    for (std::size_t at = 0; at < measures_.size(); ++at) {
      const Answer& expected = expected_[sample][measures_[at].output];
      const Answer& actual = answers[measures_[at].output];
      if (measures_[at].kind != kChoices) {
        all[at].push_back(compare(measures_[at], expected, actual));
        if (is_held_out_[sample]) held_out[at].push_back(all[at].back());
        continue;
      }
      const std::size_t classes = class_count(expected.shape);
      for (std::size_t start = 0; actual.shape == expected.shape && start < expected.values.size(); start += classes) {
        leads[at].push_back(lead_of(std::span(expected.values).subspan(start, classes),
                                    std::span(actual.values).subspan(start, classes)));
      }
    }
    if (options_.progress) options_.progress("judging", sample + 1, samples_.count);
  }
  std::vector<Measure> measures = measures_;
  for (std::size_t at = 0; at < measures.size(); ++at) {
    Measure& measure = measures[at];
    const auto total = [](std::pair<double, double> figure) { return figure.first + figure.second; };
    std::tie(measure.loss, measure.doubt) = std::max(ratio_with_doubt(all[at]), ratio_with_doubt(held_out[at]),
                                                     [&](auto one, auto other) { return total(one) < total(other); });
    if (measure.kind == kChoices) measure.loss = expected_changes(std::move(leads[at]));
  }
  return measures;
}

std::vector<float> Judge::weights(std::int64_t sample, std::size_t output) const {
  const Answer& answer = expected_[sample][output];
  std::vector<float> weights(answer.values.size());
  for (std::size_t at = 0; at < measures_.size(); ++at) {
    const Measure& measure = measures_[at];
    if (measure.output != output || measure.kind > kWholeNumbers || !(signals_[at] > 0)) continue;
    for (std::size_t index = 0; index < weights.size(); ++index) {
      if (!is_in_part(answer.parts, index, measure.part) || is_mask_value(answer.values[index])) continue;
      const double score = logistic(answer.values[index]);
      const double slope = measure.kind == kDetections ? score * (1 - score) : 1;
      weights[index] = std::max(weights[index], static_cast<float>(slope * slope / signals_[at]));
    }
  }
  return weights;
}

}  // namespace hone
