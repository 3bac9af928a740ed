#include "quantize/weight_grids.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "graph/range.h"
#include "ops/schema/registry.h"
#include "quantize/selection.h"
#include "quantize/trained_ranges.h"

namespace hone {
namespace {

/// Fewer are what a filter that was written by hand has.
constexpr int kLeastSteps = 7;

/// In how many steps, up to `most`, `peak` can be reached so that every value is a whole number of them; 0 if in none.
int fewest_steps(std::span<const float> values, float peak, int most) {
  for (int steps = 1; steps <= most; ++steps) {
    const auto is_whole = [&](float value) { return std::abs(std::remainder(double{value} * steps / peak, 1)) < 1e-3; };
    if (std::ranges::all_of(values, is_whole)) return steps;
  }
  return 0;
}

Range range_with_zero(std::span<const float> values) {
  Range range;
  range.include(find_extremes(values).value_or(Range{-HUGE_VALF, HUGE_VALF}));
  return range;
}

/// The bias is rounded at the weights' scale, so a grid of a few steps is divided further.
float fine_step(float peak, int steps) {
  constexpr int kFewestSteps = 16;
  return peak / static_cast<float>(steps >= kFewestSteps ? steps : 127 / steps * steps);
}

std::optional<Quantization> grid_of_all(std::span<const float> values) {
  const Range range = range_with_zero(values);
  const float peak = std::max(-range.low, range.high);
  const int steps = std::isnormal(peak) ? fewest_steps(values, peak, 255) : 0;
  if (steps < kLeastSteps) return std::nullopt;
  const float step = fine_step(peak, steps);
  const std::int64_t lowest = std::lround(range.low / step);
  if (std::lround(range.high / step) - lowest > 255) return std::nullopt;
  return Quantization{{step}, {steps <= 127 ? 0 : -128 - lowest}};
}

std::optional<Quantization> grid_by_channel(const Tensor& weights, int axis) {
  const std::span<const float> values = weights.data.as<float>();
  const std::size_t channels = weights.shape[axis];
  const std::size_t run = element_count(weights.shape, axis + 1, rank_of(weights.shape));
  // Any two values lie near some grid.
  constexpr std::size_t kLeastValues = 4;
  if (values.size() < kLeastValues * channels) return std::nullopt;
  Quantization grid{.zero_points = std::vector<std::int64_t>(channels), .axis = axis};
  int most_steps = 0;
  for (std::size_t channel = 0; channel < channels; ++channel) {
    std::vector<float> own;
    for (std::size_t start = channel * run; start < values.size(); start += channels * run)
      own.insert(own.end(), &values[start], &values[start] + run);
    const Range range = range_with_zero(own);
    const float peak = std::max(-range.low, range.high);
    const int steps = peak == 0 ? 1 : std::isnormal(peak) ? fewest_steps(own, peak, 127) : 0;
    if (steps == 0) return std::nullopt;
    most_steps = std::max(most_steps, steps);
    grid.scales.push_back(fine_step(peak, steps));
  }
  std::ranges::replace(grid.scales, 0.0F, std::ranges::max(grid.scales) / 1024);
  return most_steps >= kLeastSteps ? std::optional(grid) : std::nullopt;
}

}  // namespace

void find_weight_grids(Graph& graph) {
  constexpr std::int64_t kLeastWeights = 16;
  std::map<TensorId, Quantization> grids;
  std::int64_t majority = 0;
  for (const NodeId id : execution_order(graph)) {
    const NodeView node(graph, id);
    const Operator* declared = find_operator(node.node());
    if (declared == nullptr || !declared->linear) continue;
    const TensorId own = node.input_id(declared->linear->weights);
    const Tensor& weights = graph.tensors[own];
    if (!is_float32(graph, own) || !weights.is_constant() || weights.sparsity || weights.elements() < kLeastWeights ||
        weights.annotations.find<TrainedGrid>() != nullptr)
      continue;
    std::optional<Quantization> grid = grid_of_all(weights.data.as<float>());
    if (!grid) grid = grid_by_channel(weights, declared->linear->channel_axis);
    if (grid) grids[own] = *grid;
    majority += grid ? weights.elements() : -weights.elements();
  }
  for (const auto& [id, grid] : grids) {
    if (majority > 0) graph.tensors[id].annotations.set(TrainedGrid{DataType::kInt8, grid});
  }
}

}  // namespace hone
