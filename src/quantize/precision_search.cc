// The noise of each node is measured alone, in a model that is otherwise float. Raises are then ranked by the noise
// that they remove for their cost. Bisection finds how many of them are needed, and then each that is not is taken
// back.

#include "quantize/precision_search.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "base/text.h"
#include "graph/topology.h"
#include "ops/registry.h"
#include "quantize/calibrate.h"
#include "quantize/constants.h"
#include "quantize/samples.h"
#include "runtime/program.h"

namespace hone {
namespace {

/// A trial runs about so many multiply-adds, within these numbers of samples.
constexpr std::int64_t kTrialWork = 4'000'000'000;
constexpr std::int64_t kMostSamples = 256;
constexpr std::int64_t kLeastSamples = 32;
constexpr std::size_t kRankingSamples = 8;
constexpr std::size_t kMostSampleBytes = std::size_t{256} << 20;

using Reals = std::vector<float>;

void write_input(const Tensor& given, const Tensor& form, const Value& target) {
  const Bytes data = form.type == given.type ? given.data : quantize_constant(given, form.type, form.quantization).data;
  std::ranges::copy(data.view(), target.bytes().begin());
}

Reals read_output(const Tensor& form, const Value& value) {
  Tensor output{
      .type = form.type, .shape = value.shape(), .quantization = form.quantization, .data = value.as_constant()};
  if (output.type != DataType::kFloat32) output = dequantize_constant(output);
  const std::span values = output.data.as<float>();
  return {values.begin(), values.end()};
}

/// Holds some samples, and the float model's answers to them.
class Judge {
 public:
  Judge(const Module& exact, const SampleSource& source, int threads) : threads_(threads) {
    const Graph& graph = exact.main();
    std::int64_t work = 1;
    for (const NodeId id : execution_order(graph)) work += multiply_adds({graph, id});
    std::size_t held = 0;
    for (std::int64_t number = 0;
         number < std::clamp(kTrialWork / work, kLeastSamples, kMostSamples) && held < kMostSampleBytes; ++number) {
      std::optional<std::vector<Tensor>> sample = draw_sample(graph, source, number);
      if (!sample) break;
      for (const Tensor& input : *sample) held += input.data.size();
      samples_.push_back(std::move(*sample));
    }
    for (std::size_t position = 0; position < graph.outputs.size(); ++position) {
      if (graph.tensors[graph.outputs[position]].type == DataType::kFloat32) outputs_.push_back(position);
    }
    require(!outputs_.empty() && !samples_.empty(), "a least SQNR needs samples, and an output of floats");
    expected_ = run(exact, samples_.size());
  }

  std::size_t sample_count() const { return samples_.size(); }

  /// Noise over signal, of the output for which that is largest.
  double noise(const Module& module, std::size_t samples) const {
    const std::vector<std::vector<Reals>> answers = run(module, std::min(samples, samples_.size()));
    double worst = 0;
    for (std::size_t output = 0; output < outputs_.size(); ++output) {
      double signal = 0;
      double noise = 0;
      for (std::size_t sample = 0; sample < answers.size(); ++sample) {
        const Reals& expected = expected_[sample][output];
        const Reals& actual = answers[sample][output];
        for (std::size_t at = 0; at < expected.size(); ++at) {
          signal += double{expected[at]} * expected[at];
          noise += std::pow(double{expected[at]} - (at < actual.size() ? actual[at] : 0), 2);
        }
      }
      if (noise != 0) worst = std::isnan(noise) ? HUGE_VAL : std::max(worst, noise / signal);
    }
    return worst;
  }

 private:
  std::vector<std::vector<Reals>> run(const Module& module, std::size_t count) const {
    const Graph& graph = module.main();
    Program program(Session::of(module, cpu_backend(), threads_));
    std::vector<std::vector<Reals>> answers(count);
    for (std::size_t sample = 0; sample < count; ++sample) {
      for (std::size_t input = 0; input < graph.inputs.size(); ++input)
        write_input(samples_[sample][input], graph.tensors[graph.inputs[input]], program.input(input));
      program.run();
      for (const std::size_t output : outputs_)
        answers[sample].push_back(read_output(graph.tensors[graph.outputs[output]], program.output(output)));
    }
    return answers;
  }

  int threads_;
  std::vector<std::vector<Tensor>> samples_;
  std::vector<std::size_t> outputs_;
  std::vector<std::vector<Reals>> expected_;
};

double decibels(double noise) { return -10 * std::log10(noise); }

class Search {
 public:
  Search(Module& module, const SampleSource& samples, const QuantizeOptions& options,
         const std::function<Module(const Module&)>& lower)
      : module_(module),
        options_(options),
        lower_(lower),
        judge_(module, samples, options.threads),
        ladder_{options.type, DataType::kInt16, DataType::kFloat32} {
    if (!is_8_bit(options.type)) ladder_.erase(ladder_.begin() + 1);
    const Graph& graph = module.main();
    for (const NodeId id : execution_order(graph)) {
      const NodeView node(graph, id);
      const Operator& declared = *find_operator(node.node());
      // Nodes that only move data follow their neighbours.
      const bool computes = declared.quantization.kind != QuantizationRule::Kind::kPreserved ||
                            node.op() == Op::CONCATENATION || node.op() == Op::AVERAGE_POOL_2D ||
                            node.op() == Op::RESIZE_BILINEAR;
      const bool can_differ = options.type == DataType::kFloat32
                                  ? declared.linear.has_value()
                                  : computes && declared.quantization.kind != QuantizationRule::Kind::kFloatOnly;
      if (!can_differ || node.output().type != DataType::kFloat32 ||
          node.node().annotations.find<NodePrecision>() != nullptr)
        continue;
      nodes_.push_back(id);
      costs_.push_back(static_cast<double>(multiply_adds(node) + node.output().elements()));
    }
  }

  std::vector<std::string> run() {
    const double target = options_.min_sqnr.value_or(0);
    Levels levels(nodes_.size());
    if (sqnr(levels) < target) {
      const double best = sqnr(Levels(nodes_.size(), top()));
      require(best >= target,
              "no choice of precisions reaches {:g} dB: with every layer that is free in float, the worst output has "
              "{:.1f} dB; "
              "wider types for the inputs and outputs may raise that",
              target, best);
      const std::vector<std::size_t> raises = rank_raises();
      const auto first = [&](std::size_t count) {
        Levels raised(nodes_.size());
        for (const std::size_t node : std::span(raises).first(count)) ++raised[node];
        return raised;
      };
      std::size_t enough = raises.size();
      for (std::size_t few = 0; few + 1 < enough;) {
        const std::size_t middle = (few + enough) / 2;
        (sqnr(first(middle)) >= target ? enough : few) = middle;
      }
      levels = first(enough);
      std::vector<std::size_t> taken(raises.begin(), raises.begin() + static_cast<std::ptrdiff_t>(enough));
      std::ranges::stable_sort(taken, std::greater(), [&](std::size_t node) { return costs_[node]; });
      for (std::int64_t done = 0; const std::size_t node : taken) {
        --levels[node];
        if (sqnr(levels) < target) ++levels[node];
        if (options_.progress) options_.progress("trimming", ++done, std::ssize(taken));
      }
    }
    return describe(levels, sqnr(levels));
  }

 private:
  /// For each of nodes_, its place on the ladder.
  using Levels = std::vector<int>;

  int top() const { return static_cast<int>(ladder_.size()) - 1; }

  double noise(const Levels& levels, std::size_t samples) {
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      Annotations& annotations = module_.main().nodes[nodes_[index]].annotations;
      annotations.erase<NodePrecision>();
      if (levels[index] > 0) annotations.set(NodePrecision{ladder_[levels[index]]});
    }
    return judge_.noise(lower_(module_), samples);
  }

  double sqnr(const Levels& levels) { return decibels(noise(levels, judge_.sample_count())); }

  /// Each node once for each rung, the best value first.
  std::vector<std::size_t> rank_raises() {
    const std::size_t samples = std::max(kRankingSamples, judge_.sample_count() / 4);
    Levels levels(nodes_.size(), top());
    const double floor = noise(levels, samples);
    std::vector<std::pair<double, std::size_t>> values;
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      std::vector<double> noises;
      for (levels[node] = 0; levels[node] < top(); ++levels[node])
        noises.push_back(std::abs(noise(levels, samples) - floor));
      noises.push_back(0);
      for (int rung = 0; rung < top(); ++rung) {
        // Sixteen bits cost about twice as much as eight, and floats twice as much again in memory.
        values.emplace_back(std::max(noises[rung] - noises[rung + 1], 0.0) / (costs_[node] * (rung + 1)), node);
      }
      if (options_.progress)
        options_.progress("ranking layers", static_cast<std::int64_t>(node) + 1, std::ssize(nodes_));
    }
    std::ranges::stable_sort(values, std::greater(), &std::pair<double, std::size_t>::first);
    std::vector<std::size_t> raises(values.size());
    std::ranges::transform(values, raises.begin(), &std::pair<double, std::size_t>::second);
    return raises;
  }

  std::vector<std::string> describe(const Levels& levels, double reached) const {
    std::vector<std::string> lines;
    for (int level = 1; level <= top(); ++level) {
      std::vector<std::string> names;
      for (std::size_t index = 0; index < nodes_.size(); ++index) {
        if (levels[index] == level) names.push_back(quote(NodeView(module_.main(), nodes_[index]).output().name));
      }
      if (names.empty()) continue;
      lines.push_back(fmt::format("to reach {:.1f} dB on {} samples, {} of {} layers are raised to {}: {}", reached,
                                  judge_.sample_count(), names.size(), nodes_.size(),
                                  to_lower(type_name(ladder_[level])), join(names, ", ")));
    }
    return lines;
  }

  Module& module_;
  const QuantizeOptions& options_;
  const std::function<Module(const Module&)>& lower_;
  Judge judge_;
  /// From the options' precision up to float. Where only weights are quantised, the first rung stands for theirs.
  std::vector<DataType> ladder_;
  std::vector<NodeId> nodes_;
  std::vector<double> costs_;
};

}  // namespace

std::vector<std::string> raise_precision(Module& calibrated, const SampleSource& samples,
                                         const QuantizeOptions& options,
                                         const std::function<Module(const Module&)>& lower) {
  return Search(calibrated, samples, options, lower).run();
}

}  // namespace hone
