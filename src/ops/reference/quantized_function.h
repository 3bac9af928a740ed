// Real functions of one quantised element, with the bits of LiteRT's look-up tables.
#pragma once

#include <array>
#include <functional>

#include "ops/reference/activation.h"
#include "ops/schema/node_view.h"

namespace hone {

/// A function from INT16 to INT16, whose ends stand for the given reals, as straight segments.
class Int16Table {
 public:
  /// `Real` is float or double, which differ in a few knots.
  template <class Real>
  Int16Table(Bounds<Real> input, Bounds<Real> output, const std::type_identity_t<std::function<Real(Real)>>& function);

  explicit Int16Table(std::vector<std::int32_t> knots) : knots_(std::move(knots)) {}

  const std::vector<std::int32_t>& knots() const { return knots_; }

  std::int16_t operator()(std::int64_t x) const {
    const std::int32_t* knot = &knots_[kSegments / 2 + (x >> 7)];
    return static_cast<std::int16_t>(knot[0] + (((knot[1] - knot[0]) * (x & 127) + 64) >> 7));
  }

 private:
  static constexpr int kSegments = 512;
  std::vector<std::int32_t> knots_;
};

/// On 8 bits: dequantises, applies `function` and quantises. On 16 bits: interpolates between 513 such values.
Kernel map_reals(const NodeView& node, const std::function<float(float)>& function);

template <float (*Function)(float)>
Kernel quantized_function(const NodeView& node) {
  return map_reals(node, Function);
}

/// LOGISTIC or TANH on INT16, which share one table of the logistic function.
struct Int16Squash {
  explicit Int16Squash(const NodeView& node);
  std::int64_t operator()(std::int64_t stored) const;

  bool is_tanh;
  std::array<std::int32_t, 256> knots;
  /// These bring the input to steps of 1 / (3 * 4096).
  std::int64_t multiplier = 0;
  int shift = 0;
};

Kernel squash_int16(const NodeView& node);

}  // namespace hone
