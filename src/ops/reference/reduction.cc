#include "ops/reference/reduction.h"

#include <bit>

namespace hone {

std::vector<bool> reduced_axes(const std::vector<std::int64_t>& axes, int rank) {
  std::vector<bool> reduced(rank);
  if (rank == 0) return reduced;
  for (const std::int64_t axis : axes) reduced[resolve_axis(axis, rank)] = true;
  return reduced;
}

QuantizedMean::QuantizedMean(const NodeView& node, std::int64_t count)
    : offset(-node.input(0).zero_point() * count), output(node.output(), Activation::kNone) {
  if (count == 0) return;
  // The division by the count goes into the multiplier, shifted up first as far as it can be.
  const Multiplier ratio = Multiplier::from(double{node.input(0).scale()} / node.output().scale());
  const int shift = std::min(63 - std::countl_zero(static_cast<std::uint64_t>(count)), 31 + ratio.exponent);
  multiplier = {static_cast<std::int32_t>((std::int64_t{ratio.mantissa} << shift) / count), ratio.exponent - shift};
}

QuantizedTotal::QuantizedTotal(const NodeView& node, std::int64_t count)
    : offset(-node.input(0).zero_point() * count),
      output(node.output(), Activation::kNone),
      multiplier(Multiplier::from(double{node.input(0).scale()} / node.output().scale())) {}

}  // namespace hone
