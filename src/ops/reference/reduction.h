// What the backends share of reductions.
#pragma once

#include <cstdint>
#include <vector>

#include "ops/layout/strided_walk.h"
#include "ops/reference/activation.h"
#include "ops/reference/fixed_point.h"
#include "ops/schema/node_view.h"

namespace hone {

/// For each of `rank` axes, whether it is among `axes`, which may repeat and count from the end.
std::vector<bool> reduced_axes(const std::vector<std::int64_t>& axes, int rank);

/// The number of input elements that go into each result.
std::int64_t reduced_count(const NodeView& node);

/// Walks the input in its own order, beside the result that each element goes into.
StridedWalk<2> reduction_walk(const NodeView& node);

/// From the sum of `count` stored values to their stored mean.
struct QuantizedMean {
  QuantizedMean(const NodeView& node, std::int64_t count);

  std::int32_t operator()(std::int64_t sum) const { return output.store(multiplier.apply(wrap(sum + offset))); }

  std::int64_t offset;
  OutputRange output;
  Multiplier multiplier;
};

/// The same for a SUM.
struct QuantizedTotal {
  QuantizedTotal(const NodeView& node, std::int64_t count);

  std::int32_t operator()(std::int64_t sum) const { return output.store(multiplier.apply(saturate(sum + offset))); }

  std::int64_t offset;
  OutputRange output;
  Multiplier multiplier;
};

}  // namespace hone
