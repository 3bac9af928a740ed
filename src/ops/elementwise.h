// Making kernels from functions of one or two elements, and the integer forms of the arithmetic ones.
#pragma once

#include <cstdint>

#include "ops/activation.h"
#include "ops/fixed_point.h"
#include "ops/node_view.h"
#include "ops/strided_walk.h"

namespace hone {

template <class In, class Out = In, class Function>
Kernel map_elements(const NodeView& node, Function function) {
  return [count = node.output().elements(), function](const Operands& io) {
    const In* input = io.in<In>(0);
    Out* output = io.out<Out>();
    for (std::int64_t index = 0; index < count; ++index) output[index] = static_cast<Out>(function(input[index]));
  };
}

/// Follows inputs 0 and 1 of a node as they are broadcast to its output.
inline StridedWalk<2> broadcast_walk(const NodeView& node) {
  const Shape& shape = node.output().shape;
  return {
      shape,
      {broadcast_strides(node.input(0).shape, rank_of(shape)), broadcast_strides(node.input(1).shape, rank_of(shape))}};
}

template <class In, class Out = In, class Function>
Kernel map_pairs(const NodeView& node, Function function) {
  return [walk = broadcast_walk(node), function](const Operands& io) {
    const In* left = io.in<In>(0);
    const In* right = io.in<In>(1);
    Out* output = io.out<Out>();
    walk.for_each([&](const auto& at) { *output++ = static_cast<Out>(function(left[at[0]], right[at[1]])); });
  };
}

/// ADD or SUB on 8 bits: both inputs are brought to one finer scale, combined, and scaled to the output.
struct QuantizedSum {
  static constexpr int kHeadroomBits = 20;

  explicit QuantizedSum(const NodeView& node);

  std::int32_t operator()(std::int32_t left, std::int32_t right) const {
    const std::int32_t a = left_multiplier.apply((left - left_zero_point) * (1 << kHeadroomBits));
    const std::int32_t b = right_multiplier.apply((right - right_zero_point) * (1 << kHeadroomBits));
    return output.store(output_multiplier.apply(subtracts ? a - b : a + b));
  }

  bool subtracts;
  std::int32_t left_zero_point;
  std::int32_t right_zero_point;
  OutputRange output;
  Multiplier left_multiplier;
  Multiplier right_multiplier;
  Multiplier output_multiplier;
};

/// MUL on quantised integers.
struct QuantizedProduct {
  explicit QuantizedProduct(const NodeView& node);

  std::int32_t operator()(std::int32_t left, std::int32_t right) const {
    return output.store(multiplier.apply((left - left_zero_point) * (right - right_zero_point)));
  }

  std::int32_t left_zero_point;
  std::int32_t right_zero_point;
  OutputRange output;
  Multiplier multiplier;
};

}  // namespace hone
