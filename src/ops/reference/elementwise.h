// Making kernels from functions of one or two elements, and the integer forms of the arithmetic ones.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <type_traits>

#include "ops/reference/activation.h"
#include "ops/reference/fixed_point.h"
#include "ops/schema/node_view.h"
#include "ops/schema/option_keys.h"

namespace hone {

namespace opt {
inline constexpr OptionKey<bool> approximate{"approximate"};
}  // namespace opt

template <class In, class Out = In, class Function>
Kernel map_elements(const NodeView& node, Function function) {
  return [elements = node.output().elements(), function](const Operands& io) {
    const In* input = io.in<In>(0);
    Out* output = io.out<Out>();
    const std::int64_t count = elements;
    const Function apply = function;  // No store can change a local, so the loop vectorises.
    for (std::int64_t index = 0; index < count; ++index) output[index] = static_cast<Out>(apply(input[index]));
  };
}

template <float (*Function)(float)>
Kernel float_function(const NodeView& node) {
  return map_elements<float>(node, [](float x) { return Function(x); });
}

/// A run of output elements. Each input has a step of 1, or of 0 where it is broadcast.
struct PairRow {
  const void* left;
  const void* right;
  void* output;
  std::int64_t count;
  std::int64_t left_step;
  std::int64_t right_step;
};

/// Follows inputs 0 and 1 of a node as they are broadcast to its output.
Kernel map_rows(const NodeView& node, std::function<void(const PairRow&)> map_row);

template <class In, class Out = In, class Right = In, class Function>
Kernel map_pairs(const NodeView& node, Function function) {
  return map_rows(node, [function](const PairRow& row) {
    const auto run = [&row, function](auto left_step, auto right_step) {
      const auto* left = static_cast<const In*>(row.left);
      const auto* right = static_cast<const Right*>(row.right);
      auto* output = static_cast<Out*>(row.output);
      for (std::int64_t index = 0, count = row.count; index < count; ++index) {
        output[index] = static_cast<Out>(function(left[index * left_step], right[index * right_step]));
      }
    };
    if constexpr (std::is_same_v<In, float>) {
      constexpr std::integral_constant<int, 0> kStays;
      constexpr std::integral_constant<int, 1> kMoves;
      if (row.right_step == 0) return run(kMoves, kStays);
      return row.left_step == 0 ? run(kStays, kMoves) : run(kMoves, kMoves);
    } else {
      run(row.left_step, row.right_step);
    }
  });
}

/// These take any integer type or BOOL, at the price of a call for each element. A result wraps to the output's type.
Kernel map_integers(const NodeView& node, const std::function<std::int64_t(std::int64_t)>& function);
Kernel map_integer_pairs(const NodeView& node, const std::function<std::int64_t(std::int64_t, std::int64_t)>& function);

/// Widens the FLOAT16 inputs, runs the operator's FLOAT32 kernel, and rounds a FLOAT16 output.
Kernel via_float32(const NodeView& node);

/// An operation of <functional> in two's complement.
template <class Operation>
constexpr std::int64_t wrapping(std::int64_t left, std::int64_t right) {
  return static_cast<std::int64_t>(Operation()(static_cast<std::uint64_t>(left), static_cast<std::uint64_t>(right)));
}

/// The same for any type of number.
template <class Operation, class T>
T combine(T left, T right) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(wrapping<Operation>(left, right));
  } else {
    return Operation()(left, right);
  }
}

/// The node's fused activation on integers that are not quantised.
Bounds<std::int64_t> integer_bounds(const NodeView& node);

/// ADD or SUB on 8 or 16 bits: both inputs are brought to one finer scale, combined, and scaled to the output.
struct QuantizedSum {
  static constexpr int kHeadroomBits = 20;
  static constexpr int kInt16HeadroomBits = 15;

  explicit QuantizedSum(const NodeView& node);

  std::int32_t operator()(std::int32_t left, std::int32_t right) const {
    const std::int32_t a = left_multiplier.apply(wrap((std::int64_t{left} - left_zero_point) << headroom_bits));
    const std::int32_t b = right_multiplier.apply(wrap((std::int64_t{right} - right_zero_point) << headroom_bits));
    return output.store(output_multiplier.apply(wrap(subtracts ? std::int64_t{a} - b : std::int64_t{a} + b)));
  }

  bool subtracts;
  int headroom_bits;
  std::int32_t left_zero_point;
  std::int32_t right_zero_point;
  OutputRange output;
  Multiplier left_multiplier;
  Multiplier right_multiplier;
  Multiplier output_multiplier;
};

/// By how many bits each input of an INT16 ADD or SUB is finer than the output, if the node asks for shifts and its
/// scales allow them.
std::optional<std::array<int, 2>> power_of_two_shifts(const NodeView& node);

/// SQUARED_DIFFERENCE on INT8.
struct QuantizedSquaredDifference {
  static constexpr int kHeadroomBits = 7;

  explicit QuantizedSquaredDifference(const NodeView& node);

  std::int32_t operator()(std::int32_t left, std::int32_t right) const {
    const std::int32_t difference = multipliers[0].apply((left - zero_points[0]) << kHeadroomBits) -
                                    multipliers[1].apply((right - zero_points[1]) << kHeadroomBits);
    return output.store(output_multiplier.apply(difference * difference));
  }

  std::array<std::int32_t, 2> zero_points;
  OutputRange output;
  std::array<Multiplier, 2> multipliers;
  Multiplier output_multiplier;
};

/// The bounds of RELU, RELU6, RELU_N1_TO_1 or RELU_0_TO_1, as reals and as integers of the output.
Bounds<float> relu_bounds(const NodeView& node);
OutputRange relu_range(const NodeView& node);

/// From the steps of input 0, times `factor`, to those of the output.
Multiplier to_output(const NodeView& node, double factor = 1);

/// MUL on quantised integers.
struct QuantizedProduct {
  explicit QuantizedProduct(const NodeView& node);

  std::int32_t operator()(std::int32_t left, std::int32_t right) const {
    return output.store(multiplier.apply(saturate(std::int64_t{left - left_zero_point} * (right - right_zero_point))));
  }

  std::int32_t left_zero_point;
  std::int32_t right_zero_point;
  OutputRange output;
  Multiplier multiplier;
};

}  // namespace hone
