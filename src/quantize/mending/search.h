// The search for the cheapest plan that keeps a graph's answers. Predicted noise proposes each plan, and runs decide.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "quantize/mending/judge.h"

namespace hone {

/// The most that each kind of measure may lose.
struct Goal {
  /// What the options ask for; a model that reaches it as it is, is left as it is.
  static Goal of(const QuantizeOptions& options);

  /// With room for inputs that are unlike the samples, where that is Hone's to decide.
  Goal with_margin() const;

  /// By what factor the noise is too large for this measure; at most 1 if it is not.
  double excess(const Measure& measure) const;
  double excess(const std::vector<Measure>& measures) const;
  /// Of a list that is not empty.
  const Measure& worst(const std::vector<Measure>& measures) const;

  double noise;
  /// A named scheme is held to its decibels alone.
  bool is_hones;
  /// The share of choices or integers that may change.
  double changes;
};

/// Sets Raised and WiderRange in the judge's graph and in those that it calls. Returns the measures of the result,
/// which miss the goal only if every choice does.
std::vector<Measure> search_raises(Module& calibrated, const Judge& judge, const QuantizeOptions& options);

}  // namespace hone
