// How far the tensors of one model lie from those of another, on the same inputs.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/compare/trial.h"

namespace hone::tools {

/// The distance of one tensor from the values that it should have, summed over samples. A NaN or an infinity that only
/// one side has is infinitely far.
class Deviation {
 public:
  void add(std::span<const double> expected, std::span<const double> actual);

  /// The largest difference, relative to the largest expected value.
  double relative_error() const;
  /// In decibels; infinite if nothing differs.
  double sqnr() const;
  /// Of the angle between the finite values.
  double cosine() const;
  /// The fraction of the values that differ at all.
  double share_changed() const;

 private:
  double largest_value_ = 0;
  double largest_difference_ = 0;
  double signal_ = 0;
  double noise_ = 0;
  double product_ = 0;
  double actual_signal_ = 0;
  double count_ = 0;
  double changed_ = 0;
};

struct Difference {
  TensorPair tensors;
  /// In the last sample, or in the one where they did not fit.
  Shape shape_a;
  Shape shape_b;
  /// If not, `deviation` lacks that sample and the later ones.
  bool shapes_fit = true;
  /// What took the tensor of `b` to that of `a`. Where the sizes allow several, the one with the least error.
  Relayout move = Relayout::kNone;
  Deviation deviation;
  /// What the channels of `b` were multiplied by first; empty if they were taken as they are.
  std::vector<double> channel_factors;
  /// For an output of class scores: how often both put the same class first.
  std::optional<double> top1_agreement;

  /// Infinite where the shapes do not fit.
  double error() const;
};

/// Enough to find a tensor that departs. More would add time and little else.
inline constexpr std::int64_t kSamplesForTensors = 32;

/// Two models, and what to run them on. `a` gives the expected values, and the samples are for it.
struct Comparison {
  Entry a;
  Entry b;
  Samples samples;
  TrialOptions options;
  /// Equalisation rescales the channels of inner tensors, which is no error. With this, each channel of `b` gets the
  /// positive factor that fits it best, in the tensors where that removes most of the noise.
  bool fits_channels = false;
};

/// A figure for each of `pairs`. Tensors are read a group at a time, so the memory is bounded however many there are.
/// At each of `cuts`, `b` goes on from the value of `a`, so that a difference up to there is not passed on.
std::vector<Difference> compare_tensors(const Comparison& comparison, std::span<const TensorPair> pairs,
                                        std::span<const TensorPair> cuts = {});

inline std::vector<Difference> compare_outputs(const Comparison& comparison) {
  return compare_tensors(comparison, match_outputs(comparison.a, comparison.b));
}

/// A figure for each computed tensor that both have by name, in the order in which `a` computes them. One whose shapes
/// cannot be lined up is another value under the same name, and is left out.
std::vector<Difference> compare_layers(const Comparison& comparison);

/// The error that each may have, by "Numbers" in docs/architecture.md. Where that fixed bound is passed, `a` runs again
/// with other rounding, and three times its distance from itself is allowed.
std::vector<double> tolerances(const Comparison& comparison, std::span<const Difference> differences,
                               std::span<const TensorPair> cuts = {});

/// The first that is past its tolerance, or null.
const Difference* first_departure(std::span<const Difference> differences, std::span<const double> tolerances);

/// "moved by at most 0.4% of the largest value, SQNR 48.2 dB", with the worst of each figure; or "unchanged".
std::string describe_movement(std::span<const Difference> differences);

}  // namespace hone::tools
