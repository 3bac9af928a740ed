#include "quantize/mending/planner.h"

#include <algorithm>
#include <map>

#include "ops/schema/registry.h"
#include "quantize/exact_values.h"
#include "quantize/mending/min_cut.h"
#include "quantize/quantize.h"
#include "quantize/state.h"

namespace hone {
namespace {

using enum Rung;

constexpr std::array kAllRungs = {k8Bits, k16Bits, kDynamicRange, kWeightOnly, kFloat};
/// A hundredth of the float model's size counts as much as this many hundredths of its time.
constexpr double kWeightOfSize = 2;
/// The int16 SOFTMAX counts every far score as a near one, which adds up over long rows.
constexpr int kWidestInt16Softmax = 32;

constexpr int number_of(Rung rung) { return static_cast<int>(rung); }

/// 0 for 8 bits, 1 for 16, and 2 for float activations.
int level_of(Rung rung) { return std::min(number_of(rung), 2); }

Rung rung_of_type(DataType type) { return is_8_bit(type) ? k8Bits : type == DataType::kInt16 ? k16Bits : kFloat; }

}  // namespace

class RaisePlanner::Builder {
 public:
  Builder(RaisePlanner& planner, const Graph& graph, const Sensitivity& sensitivity, const QuantizeOptions& options)
      : planner_(planner),
        graph_(graph),
        sensitivity_(sensitivity),
        options_(options),
        type_(activation_type(options)),
        audience_(names_scheme(options) && type_ != DataType::kFloat32 ? Audience::kIntegerHardware
                                                                       : Audience::kProcessors),
        base_(graph, options, false),
        wide_(graph, in_int16(options), false),
        is_left_in_float_(graph.nodes.size()),
        nets_(graph.tensors.size(), -1),
        wholes_(graph.tensors.size(), -1) {
    for (const auto& entry : base_.left_in_float) {
      for (const NodeId id : entry.second) is_left_in_float_[id] = true;
    }
    for (const NodeId id : base_.order) {
      time_ += time_of({graph, id}, kFloat, sensitivity, audience_);
      bytes_ += bytes_of({graph, id}, kFloat, DataType::kFloat32);
    }
    std::map<TensorId, int> inputs;
    for (const auto& [id, type] : base_.input_types) write(id, inputs[id] = add_edge(id, type, options.input_type));
    for (const NodeId id : base_.order) add_node({graph, id});
    for (const auto& [id, type] : base_.output_types) {
      const auto* state = graph.tensors[id].annotations.find<FedBack>();
      const int unit = add_edge(id, type, options.output_type);
      Unit* partner = state != nullptr ? &planner.units_[inputs.at(state->input)] : nullptr;
      if (partner == nullptr || partner->is_fixed || planner.units_[unit].is_fixed) {
        read(id, unit);
        continue;
      }
      partner->edges.push_back(id);
      planner.units_.pop_back();
      read(id, inputs.at(state->input));
    }
  }

 private:
  static QuantizeOptions in_int16(QuantizeOptions options) {
    options.type = DataType::kInt16;
    return options;
  }

  int add(Unit unit) {
    planner_.units_.push_back(std::move(unit));
    return static_cast<int>(planner_.units_.size()) - 1;
  }

  int add_edge(TensorId id, DataType type, std::optional<DataType> asked) {
    Unit unit{.edges = {id}};
    unit.is_fixed = names_scheme(options_) || asked || type == DataType::kFloat32 ||
                    graph_.tensors[id].annotations.find<EdgeType>() != nullptr;
    unit.is_open[number_of(rung_of_type(type))] = true;
    unit.is_open[number_of(kFloat)] |= !unit.is_fixed;
    return add(std::move(unit));
  }

  int add_net(Net net) {
    planner_.nets_.push_back(std::move(net));
    return static_cast<int>(planner_.nets_.size()) - 1;
  }

  void open_net(TensorId id) {
    const TensorNoise& noise = sensitivity_.tensors[id];
    nets_[id] = add_net({.narrow_noise = noise.in_8_bits(graph_.tensors[id]), .wide_noise = noise.wide});
  }

  void write(TensorId id, int unit) {
    open_net(id);
    wholes_[id] = nets_[id];
    planner_.nets_[nets_[id]].conversion = conversion_time(sensitivity_.tensors[id].elements) / time_;
    read(id, unit);
  }

  /// Whoever reads a part of a tensor rounds only that part, but needs a conversion like any reader of the whole.
  void read(TensorId id, int unit) {
    if (nets_[id] < 0) return;
    planner_.nets_[nets_[id]].units.push_back(unit);
    if (wholes_[id] == nets_[id]) return;
    Net& whole = planner_.nets_[wholes_[id]];
    add_net(
        {.units = {whole.units[0], unit}, .conversion = conversion_time(sensitivity_.tensors[id].elements) / time_});
  }

  bool follows(const NodeView& node) const {
    const std::vector<TensorId> data = activations_of(node);
    return only_moves(node) && data.size() == 1 && nets_[data[0]] >= 0 && !is_left_in_float_[node.id()] &&
           node.node().annotations.find<NodePrecision>() == nullptr;
  }

  void add_node(const NodeView& node) {
    if (has_trait(node, kReadsOnlyShapes)) return;
    if (follows(node)) {
      const TensorId source = activations_of(node)[0];
      for (const TensorId id : node.node().outputs) {
        nets_[id] = nets_[source];
        wholes_[id] = wholes_[source];
        if (has_trait(node, kPicks)) open_net(id);
      }
      return;
    }
    const auto is_float = [&](TensorId id) { return is_float32(graph_, id); };
    if (activations_of(node).empty() && std::ranges::none_of(node.node().outputs, is_float)) return;
    const int unit = add(unit_of(node));
    for (const TensorId id : activations_of(node)) read(id, unit);
    for (const TensorId id : node.node().outputs) {
      if (is_float(id)) write(id, unit);
    }
  }

  void open_rungs(const NodeView& node, Unit& unit) const {
    const NodeForm& form = base_.forms[node.id()];
    const bool writes_floats = node.output_count() > 0 && is_float32(graph_, node.output_id());
    const auto* exact = node.node().annotations.find<Exact>();
    const auto open = [&](Rung rung) { unit.is_open[number_of(rung)] = true; };
    unit.is_fixed = is_hosted(node.node()) || node.op() == Op::FAKE_QUANT ||
                    node.node().annotations.find<NodePrecision>() != nullptr ||
                    (exact != nullptr && !exact->reads_magnitudes);
    if (unit.is_fixed) return open(rung_of_type(form.type));
    open(kFloat);
    // A search or a comparison reads what it is given, and a join takes the type of its readers.
    const bool may_be_narrow = !writes_floats || !is_left_in_float_[node.id()];
    if (may_be_narrow && type_ != DataType::kFloat32) open(rung_of_type(type_));
    const bool has_int16 = wide_.forms[node.id()].type == DataType::kInt16 || (only_moves(node) && may_be_narrow);
    const bool is_long_softmax = node.op() == Op::SOFTMAX && node.output().shape.back() > kWidestInt16Softmax;
    // A processor is slower in int16 than in float.
    if (may_be_narrow && has_int16 && !is_long_softmax && audience_ == Audience::kIntegerHardware) open(k16Bits);
    if (!has_weights(node)) return;
    if (!names_scheme(options_) || (form.type == DataType::kFloat32 && form.weights.type != DataType::kFloat32))
      open(kDynamicRange);
    if (!names_scheme(options_)) open(kWeightOnly);
  }

  Unit unit_of(const NodeView& node) const {
    Unit unit{.node = node.id()};
    open_rungs(node, unit);
    const DataType narrow_weights = weight_type_for(type_, options_);
    for (const Rung rung : kAllRungs) {
      unit.costs[number_of(rung)] = time_of(node, rung, sensitivity_, audience_) / time_ +
                                    kWeightOfSize * bytes_of(node, rung, narrow_weights) / bytes_;
      unit.noises[number_of(rung)] = own_noise(node, rung, sensitivity_);
    }
    return unit;
  }

  RaisePlanner& planner_;
  const Graph& graph_;
  const Sensitivity& sensitivity_;
  const QuantizeOptions& options_;
  DataType type_;
  Audience audience_;
  /// With nothing raised, and with all in int16.
  Selection base_;
  Selection wide_;
  std::vector<bool> is_left_in_float_;
  /// Of the float model.
  double time_ = 1;
  double bytes_ = 1;
  /// By tensor: its net, and that of the tensor of which it is a part.
  std::vector<int> nets_;
  std::vector<int> wholes_;
};

RaisePlanner::RaisePlanner(const Graph& graph, const Sensitivity& sensitivity, const QuantizeOptions& options) {
  const Builder builder(*this, graph, sensitivity, options);
}

RaisePlan RaisePlanner::assess(std::vector<Rung> rungs) const {
  RaisePlan plan{std::move(rungs)};
  for (std::size_t at = 0; at < units_.size(); ++at) {
    plan.cost += units_[at].costs[number_of(plan.rungs[at])];
    plan.noise += units_[at].noises[number_of(plan.rungs[at])];
  }
  for (const Net& net : nets_) {
    if (net.units.empty()) continue;
    const auto [lowest, highest] = std::ranges::minmax(net.units, {}, [&](int unit) { return plan.rungs[unit]; });
    const int level = level_of(plan.rungs[lowest]);
    plan.cost += net.conversion / 2 * (level_of(plan.rungs[highest]) - level);
    plan.noise += level == 0 ? net.narrow_noise : level == 1 ? net.wide_noise : 0;
  }
  return plan;
}

RaisePlan RaisePlanner::at_price(double price) const {
  // Each unit has a vertex for being above 8 bits, and one for being above 16. The source's side is yes.
  MinCut cut;
  std::vector<std::array<int, 2>> above;
  std::vector<Rung> rungs;
  for (const Unit& unit : units_) {
    const auto energy = [&](Rung rung) {
      const int at = number_of(rung);
      return unit.is_open[at] ? unit.costs[at] + price * unit.noises[at] : MinCut::kNever;
    };
    const Rung in_float = rungs.emplace_back(std::ranges::min({kDynamicRange, kWeightOnly, kFloat}, {}, energy));
    const auto [first, second] = above.emplace_back(std::array{cut.add_vertex(), cut.add_vertex()});
    cut.add_edge(MinCut::kSource, first, energy(k8Bits));
    cut.add_edge(first, second, energy(k16Bits));
    cut.add_edge(second, MinCut::kSink, energy(in_float));
    cut.add_edge(second, first, MinCut::kNever);
  }
  for (const Net& net : nets_) {
    const std::array noises = {std::max(net.narrow_noise - net.wide_noise, 0.0), net.wide_noise};
    for (std::size_t border = 0; border < noises.size(); ++border) {
      // Paying once if any is below the border, and once if any is above, costs extra just where they differ.
      const int all_above = cut.add_vertex();
      const int any_above = cut.add_vertex();
      cut.add_edge(MinCut::kSource, all_above, price * noises[border] + net.conversion / 2);
      cut.add_edge(any_above, MinCut::kSink, net.conversion / 2);
      for (const int unit : net.units) {
        cut.add_edge(all_above, above[unit][border], MinCut::kNever);
        cut.add_edge(above[unit][border], any_above, MinCut::kNever);
      }
    }
  }
  const std::vector<bool> is_yes = cut.solve();
  for (std::size_t at = 0; at < units_.size(); ++at) {
    if (!is_yes[above[at][1]]) rungs[at] = is_yes[above[at][0]] ? k16Bits : k8Bits;
  }
  return assess(std::move(rungs));
}

std::pair<RaisePlan, RaisePlan> RaisePlanner::bisect(const std::function<bool(const RaisePlan&)>& is_enough) const {
  constexpr int kHalvings = 14;
  std::array exponents = {-30.0, 40.0};
  std::array plans = {at_price(std::exp2(exponents[0])), at_price(std::exp2(exponents[1]))};
  if (is_enough(plans[0])) return {plans[0], plans[0]};
  if (!is_enough(plans[1])) return {plans[1], plans[1]};
  for (int step = 0; step < kHalvings; ++step) {
    const double middle = (exponents[0] + exponents[1]) / 2;
    RaisePlan plan = at_price(std::exp2(middle));
    const int side = is_enough(plan) ? 1 : 0;
    exponents[side] = middle;
    plans[side] = std::move(plan);
  }
  return {plans[0], plans[1]};
}

RaisePlan RaisePlanner::within_noise(double noise) const {
  return bisect([&](const RaisePlan& plan) { return plan.noise <= noise; }).second;
}

RaisePlan RaisePlanner::within_cost(double cost) const {
  return bisect([&](const RaisePlan& plan) { return plan.cost > cost; }).first;
}

RaisePlan RaisePlanner::all_from(Rung rung) const {
  std::vector<Rung> rungs;
  for (const Unit& unit : units_) {
    Rung chosen = k8Bits;
    for (const Rung next : kAllRungs) {
      if (unit.is_open[number_of(next)] && (chosen < rung || !unit.is_open[number_of(chosen)])) chosen = next;
    }
    rungs.push_back(chosen);
  }
  return assess(std::move(rungs));
}

void RaisePlanner::apply(const RaisePlan& plan, Graph& graph) const {
  for (std::size_t at = 0; at < units_.size(); ++at) {
    const Unit& unit = units_[at];
    if (unit.is_fixed) continue;
    // What can be no lower is not raised.
    const bool is_raised = std::ranges::find(unit.is_open, true) - unit.is_open.begin() < number_of(plan.rungs[at]);
    if (unit.node != kNoNode) {
      graph.nodes[unit.node].annotations.erase<Raised>();
      const bool gets_weights = plan.rungs[at] == kDynamicRange && has_weights({graph, unit.node});
      if (is_raised || gets_weights) graph.nodes[unit.node].annotations.set(Raised{plan.rungs[at]});
    }
    for (const TensorId id : unit.edges) {
      graph.tensors[id].annotations.erase<Raised>();
      if (is_raised) graph.tensors[id].annotations.set(Raised{kFloat});
    }
  }
}

}  // namespace hone
