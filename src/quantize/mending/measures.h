// The figures by which a quantised output is held against the float one.
#pragma once

#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace hone {

struct Measure {
  enum class Kind {
    /// Noise over signal.
    kValues,
    /// The same after a sigmoid, for scores that are nearly all far below 0: a detector's, of which only the few near 0
    /// decide anything.
    kDetections,
    /// Floats that are all whole, such as ids: their noise over a signal of a hundredth.
    kWholeNumbers,
    /// The share of rows of class scores whose largest is expected to be another.
    kChoices,
    /// The share of integers that differ.
    kIntegers,
  };

  Kind kind = Kind::kValues;
  std::size_t output = 0;
  /// Counted from 1; 0 is the whole output.
  int part = 0;
  /// For messages: "output 'scores'", or "part 'head/sigmoid' of output 'boxes'".
  std::string subject;
  double loss = 0;
  /// How much more other samples may well lose.
  double doubt = 0;
};

double decibels(double noise_over_signal);

/// The share of decisions that change; 0 for plain values.
double changes_of(const Measure& measure);

/// "output 'scores' keeps 12.3 dB"
std::string describe(const Measure& measure);

/// What one sample adds to a ratio.
struct LossTerms {
  double loss = 0;
  double whole = 0;
};

/// The ratio of their sums, and twice its standard error.
std::pair<double, double> ratio_with_doubt(std::span<const LossTerms> samples);

/// Whether a float is a mask, which must stay what it is and has no part in the signal.
inline bool is_mask_value(float value) {
  constexpr float kLeastMask = 1e8F;
  return !(std::abs(value) < kLeastMask);
}

/// The length of the last axis that has more than one value.
std::size_t class_count(const Shape& shape);

/// The float model's lead of one class over the next in a row, and what quantising did to it.
struct Lead {
  double margin;
  double error;
  bool is_lost;
};

Lead lead_of(std::span<const float> expected, std::span<const float> actual);

/// The share of changed choices that other rows like these would have. A count alone would need thousands of them.
double expected_changes(std::vector<Lead> leads);

/// Whether the largest of a row stands out as a class does; that of coordinates or of an embedding does not.
bool has_a_winner(std::span<const float> row);

}  // namespace hone
