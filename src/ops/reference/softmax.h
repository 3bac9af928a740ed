// The fixed-point arithmetic of a softmax, which the backends share.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "ops/reference/fixed_point.h"
#include "ops/reference/quantized_function.h"

namespace hone {

/// What belongs to each distance of an 8-bit value below its row's largest.
struct Distances {
  explicit Distances(double scale);
  /// Fails unless the SOFTMAX's output has the fixed scale and zero point of its type.
  static Distances of_softmax(const NodeView& node);

  /// An exponential's part of a sum, which is in Q.19.
  static std::int32_t summand(std::int32_t exponential) { return shift_right_rounded(exponential, 12); }

  template <class T>
  std::int64_t sum(std::span<const T> row, T largest) const {
    std::int64_t total = 0;
    for (const T value : row) total += summand(exponentials[largest - value]);
    return total;
  }

  /// In Q5.26 and Q0.31.
  std::array<std::int32_t, 256> logarithms{};
  std::array<std::int32_t, 256> exponentials{};
};

/// The terms of a SOFTMAX on INT16.
struct Int16Softmax {
  explicit Int16Softmax(const NodeView& node);

  /// From a distance below the row's largest value to the argument of `exponential`.
  Multiplier multiplier;
  Int16Table exponential;
  Int16Table reciprocal;
};

/// The factor from an exponential to its share of `sum`, in steps of 2^-bits.
Multiplier share_multiplier(std::int64_t sum, int bits);

}  // namespace hone
