// Chooses a rung for every node, input and output of a graph at once.
//
// A tensor is rounded if the node that writes it or any that reads it is narrow, and converted if they differ. So a
// norm or a residual stream gains nothing until all of it is raised. The least cost plus priced noise is then a minimum
// cut.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "quantize/mending/costs.h"

namespace hone {

struct RaisePlan {
  /// For each of the planner's units.
  std::vector<Rung> rungs;
  /// As the sensitivity predicts it.
  double noise = 0;
  /// Time and size, each as a share of the float model's.
  double cost = 0;
};

class RaisePlanner {
 public:
  /// The graph must have no Raised nodes.
  RaisePlanner(const Graph& graph, const Sensitivity& sensitivity, const QuantizeOptions& options);

  /// The cheapest plan with at most this noise, or else that with the least.
  RaisePlan within_noise(double noise) const;
  /// The plan with the least noise at this cost, or else the cheapest.
  RaisePlan within_cost(double cost) const;
  /// Each unit on its lowest rung from this one up, or else on its highest.
  RaisePlan all_from(Rung rung) const;

  /// Sets Raised, in place of that of an earlier plan.
  void apply(const RaisePlan& plan, Graph& graph) const;

 private:
  static constexpr int kRungs = 5;

  /// A node that does not just follow its neighbours, or inputs and outputs that share a type.
  struct Unit {
    NodeId node = kNoNode;
    std::vector<TensorId> edges;
    /// Whether it may be on each rung, and what it adds there by itself.
    std::array<bool, kRungs> is_open{};
    std::array<double, kRungs> costs{};
    std::array<double, kRungs> noises{};
    /// Its rung is not the planner's to set.
    bool is_fixed = false;
  };

  /// A tensor, with all that moves make of it, and the units that write and read those.
  struct Net {
    std::vector<int> units;
    double narrow_noise = 0;
    double wide_noise = 0;
    double conversion = 0;
  };

  class Builder;

  RaisePlan at_price(double price) const;
  RaisePlan assess(std::vector<Rung> rungs) const;
  /// The plans on both sides of the price at which `is_enough` becomes true.
  std::pair<RaisePlan, RaisePlan> bisect(const std::function<bool(const RaisePlan&)>& is_enough) const;

  std::vector<Unit> units_;
  std::vector<Net> nets_;
};

}  // namespace hone
