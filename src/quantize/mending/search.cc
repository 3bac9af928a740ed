#include "quantize/mending/search.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "ops/schema/control_flow.h"
#include "quantize/lower.h"
#include "quantize/mending/mend.h"
#include "quantize/mending/planner.h"

namespace hone {
namespace {

using Kind = Measure::Kind;

/// The share of class choices that may change, and the share that is sought.
constexpr double kAllowedChanges = 0.025;
constexpr double kSoughtChanges = 0.002;

/// What it may cost to save a share of changes, each after the one before. About half of a cost is size, so the time
/// grows by twice as much.
struct Bargain {
  double most_cost;
  double least_gain;
};
constexpr std::array<Bargain, 2> kBargains = {{{1.02, 0}, {1.1, kSoughtChanges}}};
/// In multiply-adds.
constexpr double kSensitivityBudget = 2e11;
constexpr int kLeastTraced = 16;
constexpr int kMostTrials = 8;
/// A plan that leaves less of the allowed noise unused is not worth another trial.
constexpr double kCloseEnough = 0.6;

struct Trial {
  RaisePlan plan;
  std::vector<Measure> measures;
};

double changes_in(const std::vector<Measure>& measures) {
  double changes = 0;
  for (const Measure& measure : measures) changes = std::max(changes, changes_of(measure));
  return changes;
}

std::set<int> graphs_called_by(const Module& module, int graph) {
  std::set<int> called;
  for (std::vector<int> pending = {graph}; !pending.empty();) {
    const Graph& caller = module.graphs[pending.back()];
    pending.pop_back();
    for (const Node& node : caller.nodes) {
      for (const int callee : called_graphs(node)) {
        if (called.insert(callee).second) pending.push_back(callee);
      }
    }
  }
  return called;
}

/// A few samples show all of a range's rounding but little of its clipping, so the widest that costs little more wins.
Sensitivity with_better_ranges(Graph& graph, Sensitivity sensitivity, const QuantizeOptions& options) {
  const std::vector<NodeId> order = execution_order(graph);
  const Uses uses(graph, order);
  const Masks masks(graph, order, uses);
  // All of these together may take a quarter of the noise.
  const double little = Goal::of(options).noise / 4 / static_cast<double>(order.size() + 1);
  for (TensorId id = 0; id < graph.tensor_count() && options.ranges == RangeMethod::kLeastError; ++id) {
    const auto* seen = graph.tensors[id].annotations.find<Calibrated>();
    if (seen == nullptr || uses.producer(id) == kNoNode || masks.ranges.contains(id) ||
        is_mask_value(static_cast<float>(seen->extremes.width())))
      continue;
    const TensorNoise& noise = sensitivity.tensors[id];
    const double enough = std::min({noise.narrow, noise.unclipped, noise.roomy}) + little;
    if (noise.roomy <= enough || noise.unclipped <= enough)
      graph.tensors[id].annotations.set(WiderRange{noise.roomy <= enough ? kRoomyRange : 1});
  }
  return sensitivity;
}

class RaiseSearch {
 public:
  RaiseSearch(Module& module, const Judge& judge, const QuantizeOptions& options)
      : module_(module),
        graph_(module.graphs[judge.graph()]),
        judge_(judge),
        options_(options),
        goal_(Goal::of(options).with_margin()),
        planner_(graph_,
                 with_better_ranges(
                     graph_, measure_sensitivity(module, judge, kSensitivityBudget, kLeastTraced, options), options),
                 options) {}

  std::vector<Measure> run() {
    raise_called_graphs();
    follow_predictions();
    // The prediction can be some decibels too gloomy, and raise layers that need not be.
    if (RaisePlan plain = planner_.all_from(Rung::kDynamicRange);
        goal_.is_hones && best() && plain.cost < best()->plan.cost)
      attempt(std::move(plain));
    // What the prediction cannot see is still mended by these.
    for (const Rung rung : {Rung::k16Bits, Rung::kDynamicRange, Rung::kWeightOnly, Rung::kFloat}) {
      if (rung == Rung::k16Bits && goal_.is_hones) continue;
      if (!best()) attempt(planner_.all_from(rung));
    }
    if (!best()) settle_for_less();
    chosen_ = best() ? *best() : trials_.back();
    if (best()) seek_better_choices();
    planner_.apply(chosen_.plan, graph_);
    return chosen_.measures;
  }

 private:
  const Trial& attempt(RaisePlan plan) {
    auto known = std::ranges::find_if(trials_, [&](const Trial& trial) { return trial.plan.rungs == plan.rungs; });
    if (known == trials_.end()) {
      planner_.apply(plan, graph_);
      trials_.push_back({std::move(plan), judge_.measure(lower_to_integers(module_, options_).module)});
    } else {
      std::rotate(known, known + 1, trials_.end());
    }
    return trials_.back();
  }

  /// The cheapest that reaches the goal, or null.
  const Trial* best() const {
    const Trial* found = nullptr;
    for (const Trial& trial : trials_) {
      if (goal_.excess(trial.measures) <= 1 && (found == nullptr || trial.plan.cost < found->plan.cost)) found = &trial;
    }
    return found;
  }

  /// A gradient does not enter them, so they go up together, until they use at most half of the noise that is allowed.
  void raise_called_graphs() {
    const std::set<int> called = graphs_called_by(module_, judge_.graph());
    if (called.empty()) return;
    const RaisePlan outside = planner_.all_from(Rung::kFloat);
    const bool has_int16 = !goal_.is_hones && is_8_bit(activation_type(options_));
    for (const Rung rung : {Rung::k16Bits, Rung::kDynamicRange, Rung::kWeightOnly, Rung::kFloat}) {
      if (rung != Rung::kFloat && (rung == Rung::k16Bits ? !has_int16 : !goal_.is_hones)) continue;
      if (goal_.excess(attempt(outside).measures) <= 0.5) return;
      trials_.clear();
      for (const int index : called) {
        for (Node& node : module_.graphs[index].nodes) node.annotations.set(Raised{rung});
      }
    }
  }

  /// Each trial shows how far off the prediction is near it, and so where to aim next.
  void follow_predictions() {
    double aim = goal_.noise;
    double enough = 0;
    double too_much = HUGE_VAL;
    for (int round = 0; round < kMostTrials; ++round) {
      const std::size_t before = trials_.size();
      const Trial& trial = attempt(planner_.within_noise(aim));
      const double excess = goal_.excess(trial.measures);
      if (excess <= 1 && (excess > kCloseEnough || trials_.size() == before)) return;
      if (excess > 1 && !(trial.plan.noise > 0)) return;
      (excess <= 1 ? enough : too_much) = trial.plan.noise;
      aim = std::min(trial.plan.noise / std::clamp(excess, 0.01, 100.0), too_much) * (1 + kCloseEnough) / 2;
      if (excess <= 1) aim = std::max(aim, goal_.noise * 1e-6);
      if (aim <= enough) aim = std::sqrt(enough * std::min(too_much, 4 * enough));
    }
  }

  /// The margin may be out of reach, or the choices, as when an 8-bit output makes ties. The last trial is the best
  /// there is.
  void settle_for_less() {
    const std::vector<Measure> ceiling = trials_.back().measures;
    goal_.changes = std::max(goal_.changes, 1.25 * changes_in(ceiling));
    if (!best()) goal_.noise = Goal::of(options_).noise;
  }

  void seek_better_choices() {
    const double changes = changes_in(chosen_.measures);
    if (!goal_.is_hones || changes <= kSoughtChanges) return;
    const RaisePlan sought = planner_.within_noise(chosen_.plan.noise * std::pow(kSoughtChanges / changes, 2));
    const double least_cost = chosen_.plan.cost;
    for (const auto [most_cost, least_gain] : kBargains) {
      const double cost = least_cost * most_cost;
      const Trial& trial = attempt(sought.cost > cost ? planner_.within_cost(cost) : sought);
      if (goal_.excess(trial.measures) <= 1 && changes_in(trial.measures) < changes_in(chosen_.measures) - least_gain)
        chosen_ = trial;
    }
  }

  Module& module_;
  Graph& graph_;
  const Judge& judge_;
  const QuantizeOptions& options_;
  Goal goal_;
  RaisePlanner planner_;
  /// The latest comes last.
  std::vector<Trial> trials_;
  Trial chosen_;
};

}  // namespace

Goal Goal::of(const QuantizeOptions& options) {
  const bool is_hones = !names_scheme(options);
  const double asked = options.min_sqnr.value_or(kPromisedDecibels);
  return {std::pow(10, -(is_hones ? std::max(asked, kPromisedDecibels) : asked) / 10), is_hones, kAllowedChanges};
}

Goal Goal::with_margin() const {
  // Three decibels above the promise.
  const double promised = std::pow(10, -kPromisedDecibels / 10);
  return is_hones ? Goal{std::min(noise, promised / 2), true, changes} : *this;
}

double Goal::excess(const Measure& measure) const {
  if (measure.kind == Kind::kValues) return (measure.loss + (is_hones ? measure.doubt : 0)) / noise;
  if (!is_hones) return 0;
  if (measure.kind == Kind::kWholeNumbers) return measure.loss / noise;
  // Changes grow with the size of errors, and noise with its square.
  return std::pow(changes_of(measure) / changes, 2);
}

double Goal::excess(const std::vector<Measure>& measures) const {
  return measures.empty() ? 0 : excess(worst(measures));
}

const Measure& Goal::worst(const std::vector<Measure>& measures) const {
  return *std::ranges::max_element(measures, {}, [this](const Measure& measure) { return excess(measure); });
}

std::vector<Measure> search_raises(Module& calibrated, const Judge& judge, const QuantizeOptions& options) {
  return RaiseSearch(calibrated, judge, options).run();
}

}  // namespace hone
