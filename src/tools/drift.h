// How far a rewrite moved a model's outputs.
#pragma once

#include <cstdint>
#include <span>

#include "graph/module.h"
#include "hone/compiler.h"
#include "hone/engine.h"

namespace hone::tools {

/// The distance of one output from the values that it should have, summed over samples.
class Deviation {
 public:
  void add(std::span<const double> expected, std::span<const double> actual);

  /// The largest difference, relative to the largest expected value.
  double relative_error() const;
  /// In decibels; infinite if nothing differs.
  double sqnr() const;

 private:
  double largest_value_ = 0;
  double largest_difference_ = 0;
  double signal_ = 0;
  double noise_ = 0;
};

/// Each figure is that of the output for which it is worst.
struct Drift {
  std::int64_t samples = 0;
  double relative_error = 0;
  double sqnr = 0;
};

/// Compares real values on the first few of `samples`, which are for `before`.
Drift measure_drift(const Module& before, const Module& after, const SampleSource& samples,
                    const EngineOptions& options);

}  // namespace hone::tools
