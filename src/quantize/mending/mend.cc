#include "quantize/mending/mend.h"

#include <algorithm>
#include <array>
#include <list>

#include "base/text.h"
#include "ops/schema/option_keys.h"
#include "quantize/calibrate.h"
#include "quantize/lower.h"
#include "quantize/mending/search.h"
#include "quantize/mending/smoothing.h"
#include "quantize/prepare.h"
#include "quantize/trained_ranges.h"

namespace hone {
namespace {

/// In multiply-adds for each trial: about fifty samples of ViT-B/16.
constexpr double kJudgeBudget = 1e12;
/// By how much wider ranges may raise the noise of a mended model.
constexpr double kLargestSetback = 1.25;

/// The nodes that were raised, with the rung on which they ended.
std::vector<Raise> list_raises(const Module& calibrated, const QuantizeOptions& options) {
  constexpr std::array<std::string_view, 5> kNames = {"int8", "int16", "dynamic-range int8", "weight-only int8",
                                                      "float32"};
  std::vector<Raise> raises;
  const std::set<std::size_t> called = called_graph_numbers(calibrated);
  for (std::size_t index = 0; index < calibrated.graphs.size(); ++index) {
    const Graph& graph = calibrated.graphs[index];
    const auto add_edges = [&](const std::vector<TensorId>& ids, const char* kind) {
      for (const TensorId id : ids) {
        if (graph.tensors[id].annotations.find<Raised>() != nullptr)
          raises.push_back({graph.tensors[id].name, kind, "float32"});
      }
    };
    add_edges(graph.inputs, "INPUT");
    const Selection selection(graph, options, called.contains(index));
    for (const NodeId id : selection.order) {
      const NodeView node(graph, id);
      const auto* raised = node.node().annotations.find<Raised>();
      if (raised == nullptr || node.output_count() == 0 || !is_float32(graph, node.output_id())) continue;
      const NodeForm& form = selection.forms[id];
      const bool is_narrow = has_weights(node) && form.weights.type != DataType::kFloat32;
      const Rung rung = form.type != DataType::kFloat32 || is_narrow ? raised->rung : Rung::kFloat;
      if (names_scheme(options) && rung == Rung::kDynamicRange) continue;
      raises.push_back({node.output().name, op_name(node.node()), std::string(kNames[static_cast<int>(rung)])});
    }
    add_edges(graph.outputs, "OUTPUT");
  }
  return raises;
}

std::vector<std::string> describe_raises(const std::vector<Raise>& raises) {
  constexpr std::size_t kMostNames = 6;
  std::map<std::string, std::vector<std::string>> by_precision;
  std::vector<std::string> lines;
  for (const Raise& raise : raises) {
    if (raise.op == "INPUT" || raise.op == "OUTPUT") {
      lines.push_back(fmt::format("{} {} is raised to float32", to_lower(raise.op), quote(raise.name)));
    } else {
      by_precision[raise.precision].push_back(quote(raise.name));
    }
  }
  for (const auto& [precision, names] : by_precision) {
    const std::size_t shown = std::min(names.size(), kMostNames);
    lines.push_back(fmt::format("{} {} raised to {}: {}{}", names.size(), names.size() == 1 ? "layer is" : "layers are",
                                precision, join(std::span(names).first(shown), ", "),
                                shown < names.size() ? fmt::format(" and {} more", names.size() - shown) : ""));
  }
  return lines;
}

/// Equalisation moves its cap where 8 bits clip anyway, which a raised layer no longer does.
bool has_relu6(const Module& module) {
  return std::ranges::any_of(module.graphs, [](const Graph& graph) {
    return std::ranges::any_of(graph.nodes, [](const Node& node) {
      return node.op == Op::RELU6 || node.options.get(opt::activation) == Activation::kRelu6;
    });
  });
}

std::string describe_evidence(const Judge& judge) {
  const std::int64_t unseen = judge.held_out_count();
  return fmt::format("on {} sample{}{}", judge.samples().count, judge.samples().count == 1 ? "" : "s",
                     unseen > 0 ? fmt::format(", {} of them held out of calibration", unseen) : "");
}

class Mender {
 public:
  Mender(const Module& original, const ModuleSamples& samples, const QuantizeOptions& options, Quantized& result)
      : original_(original), options_(options), goal_(Goal::of(options)), result_(result), module_(result.calibrated) {
    for (const auto& [graph, own] : samples) {
      const std::vector<std::int64_t> numbers =
          judges_.emplace_back(original, graph, own, kJudgeBudget, options).hold_out();
      if (own.count < kLeastToHoldOut) {
        result.warnings.push_back(
            fmt::format("with only {} of the {} samples that it takes to hold some out, the model is judged on those "
                        "that set its ranges; other inputs may fare far worse",
                        own.count, kLeastToHoldOut));
      }
      fitted_[graph] = all_but(own, numbers);
      if (!numbers.empty()) held_out_[graph] = some_of(own, numbers);
    }
  }

  void run() {
    const Module prepared = module_;
    equalize_channels(module_, fitted_, options_, false);
    calibrate();
    lower();
    std::vector<std::pair<const Judge*, Measure>> failures;
    for (const Judge& judge : judges_) {
      const std::vector<Measure> measures = judge.measure(lowered_.module);
      if (goal_.excess(measures) > 1) failures.emplace_back(&judge, goal_.worst(measures));
    }
    if (!failures.empty() && options_.equalize && has_relu6(prepared)) {
      calibrator_.reset();
      module_ = prepared;
      equalize_channels(module_, fitted_, options_, true);
      calibrate();
    }
    int smoothed = 0;
    for (const auto& failure : failures) smoothed += rework(module_.graphs[failure.first->graph()]);
    if (is_reworked_) calibrate();
    for (const auto& [judge, failure] : failures) mend(*judge, failure);
    if (!failures.empty()) lower();
    take_in_held_out_samples();

    if (smoothed > 0)
      result_.warnings.push_back(
          fmt::format("outliers of {} tensors are moved into the weights beside them", smoothed));
    result_.raises = list_raises(module_, options_);
    for (const auto& lines : {describe_raises(result_.raises), lowered_.warnings})
      result_.warnings.insert(result_.warnings.end(), lines.begin(), lines.end());
    result_.module = std::move(lowered_.module);
  }

 private:
  void calibrate() {
    calibrator_.emplace(module_, options_);
    calibrator_->add(fitted_);
    for (Graph& graph : module_.graphs) {
      if (has_trained_grids(graph)) spread_trained_ranges(graph);
    }
  }

  void lower() {
    lowered_ = in_module(original_, [&] { return lower_to_integers(module_, options_); });
  }

  /// The means that cost nothing to speak of. Returns the number of smoothed tensors.
  int rework(Graph& graph) {
    const DataType type = activation_type(options_);
    if (!is_8_bit(type)) return 0;
    const NodeId nodes = graph.node_count();
    const Audience audience = names_scheme(options_) ? Audience::kIntegerHardware : Audience::kProcessors;
    const int smoothed =
        options_.equalize && options_.granularity == Granularity::kChannel ? smooth_outliers(graph, audience) : 0;
    respell_lookups(graph);
    is_reworked_ |= smoothed > 0 || graph.node_count() != nodes;
    return smoothed;
  }

  void mend(const Judge& judge, const Measure& failure) {
    const std::vector<Measure> measures = search_raises(module_, judge, options_);
    // With all in float, the margins are out of reach. Only the decibels themselves are promised.
    const auto loss = [](const Measure& measure) { return measure.kind == Measure::Kind::kValues ? measure.loss : 0; };
    const Measure worst = std::ranges::max(measures, {}, loss);
    in_module(original_, [&] {
      require(
          loss(worst) <= goal_.noise,
          "no choice of precisions reaches {:g} dB: with every layer that is free in float, {}; wider types for the "
          "inputs, the outputs or the named layers may raise that, and --type with --no-check writes a scheme as it is",
          decibels(goal_.noise), describe(worst));
    });
    const auto same = std::ranges::find_if(measures, [&](const Measure& measure) {
      return measure.kind == failure.kind && measure.subject == failure.subject;
    });
    result_.reasons.push_back(fmt::format("with nothing raised, {}; now {}, {}", describe(failure), describe(*same),
                                          describe_evidence(judge)));
    result_.warnings.push_back(result_.reasons.back());
    reached_[judge.graph()] = goal_.excess(measures);
  }

  /// They have done their job, and can now widen the ranges. That stands only if the model still holds.
  void take_in_held_out_samples() {
    if (held_out_.empty()) return;
    const Module judged = module_;
    Lowered before = std::move(lowered_);
    calibrator_->add(held_out_);
    lower();
    const auto holds = [&](const Judge& judge) {
      const auto reached = reached_.find(judge.graph());
      const double allowed = reached != reached_.end() ? std::min(kLargestSetback * reached->second, 1.0) : 1;
      return goal_.excess(judge.measure(lowered_.module)) <= allowed;
    };
    if (std::ranges::all_of(judges_, holds)) return;
    calibrator_.reset();
    module_ = judged;
    lowered_ = std::move(before);
  }

  const Module& original_;
  const QuantizeOptions& options_;
  Goal goal_;
  Quantized& result_;
  Module& module_;
  ModuleSamples fitted_;
  ModuleSamples held_out_;
  std::optional<Calibrator> calibrator_;
  std::list<Judge> judges_;
  bool is_reworked_ = false;
  /// By mended graph, its excess over the goal.
  std::map<int, double> reached_;
  Lowered lowered_;
};

}  // namespace

void calibrate_and_mend(const Module& original, const ModuleSamples& samples, const QuantizeOptions& options,
                        Quantized& result) {
  Mender(original, samples, options, result).run();
}

}  // namespace hone
