#include "quantize/mending/rounding_noise.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/schema/registry.h"
#include "quantize/moments.h"

namespace hone {
namespace {

/// Stands for a sum that overflowed: a rounding that ruins everything.
constexpr double kRuin = 1e6;

double bounded(double noise) { return noise < kRuin ? noise : kRuin; }

/// The sum of `term(index)`, and that of its squares. Independent lanes let the compiler use vectors.
template <class Term>
std::pair<double, double> sum_terms(std::size_t count, const Term& term) {
  constexpr std::size_t kLanes = 16;
  std::array<float, kLanes> sums{};
  std::array<float, kLanes> squares{};
  const auto add = [&](std::size_t lane, float value) {
    sums[lane] += value;
    squares[lane] += value * value;
  };
  std::size_t index = 0;
  for (; index + kLanes <= count; index += kLanes) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) add(lane, term(index + lane));
  }
  for (; index < count; ++index) add(0, term(index));
  std::pair<double, double> totals;
  for (std::size_t lane = 0; lane < kLanes; ++lane) totals = {totals.first + sums[lane], totals.second + squares[lane]};
  return totals;
}

double power_of(std::span<const float> values) {
  return sum_terms(values.size(), [&](std::size_t at) { return values[at]; }).second;
}

/// The variance of rounding to 8 bits over the values' own range.
double dynamic_variance(std::span<const float> values) {
  Range range;
  range.include(find_extremes(values).value_or(Range()));
  return std::pow(range.width() / 255, 2) / 12;
}

}  // namespace

void RoundingNoise::Sums::add(std::span<const float> values, std::span<const float> gradient, Range range,
                              DataType type) {
  const Quantization grid = cover_range(range, type);
  const Range span = spanned_range(grid, type);
  const float step = grid.scales[0];
  const float inverse = 1 / step;
  const auto [sum, squares] = sum_terms(values.size(), [&](std::size_t at) {
    // Adding this leaves a float no fraction.
    constexpr float kRounder = 0x1.8p23F;
    constexpr float kLargest = 1e30F;
    const float value = std::min(std::max(-kLargest, values[at]), kLargest);
    const float steps = std::min(std::max(span.low, value), span.high) * inverse + kRounder - kRounder;
    return (steps * step - value) * gradient[at];
  });
  independent += bounded(squares);
  joint += bounded(sum * sum);
}

void RoundingNoise::add(const Tensor& values, std::span<const float> gradient, Range narrow, Range whole, Range wide) {
  const std::span<const float> all = values.data.as<float>();
  narrow_.add(all, gradient, narrow, DataType::kInt8);
  unclipped_.add(all, gradient, whole, DataType::kInt8);
  roomy_.add(all, gradient, Range{nearest_finite(whole.low * kRoomyRange), nearest_finite(whole.high * kRoomyRange)},
             DataType::kInt8);
  wide_.add(all, gradient, wide, DataType::kInt16);
  const std::size_t width = values.shape.empty() ? 1 : values.shape.back();
  // Shorter rows belong to no fully connected layer that matters, and would take long.
  constexpr std::size_t kLeastWidth = 128;
  const double by_run = bounded(dynamic_variance(all) * power_of(gradient));
  by_run_ += by_run;
  if (width < kLeastWidth) by_row_ += by_run;
  for (std::size_t start = 0; width >= kLeastWidth && start < all.size(); start += width)
    by_row_ += bounded(dynamic_variance(all.subspan(start, width)) * power_of(gradient.subspan(start, width)));
}

TensorNoise RoundingNoise::mean(double runs) const {
  return {narrow_.total() / runs, unclipped_.total() / runs,
          roomy_.total() / runs,  wide_.total() / runs,
          by_row_ / runs,         by_run_ / runs};
}

double weighted_power(std::span<const float> values, std::span<const float> weights) {
  const auto term = [&](std::size_t at) { return is_mask_value(values[at]) ? 0.0F : values[at] * weights[at]; };
  const double power = sum_terms(values.size(), term).second;
  return std::isfinite(power) ? power : kRuin;
}

std::vector<float> weight_steps(const NodeView& layer, DataType type, Granularity granularity) {
  const WeightGrid grid(layer);
  const std::span<const float> weights = layer.input(1).data.as<float>();
  std::vector<float> steps(grid.outputs);
  // A half has eleven bits of its own for each weight.
  const auto levels = static_cast<float>(type == DataType::kFloat16 ? 1 << 12 : (1 << (bit_width(type) - 1)) - 1);
  for (int output = 0; output < grid.outputs; ++output) {
    for (int tap = 0; tap < grid.taps; ++tap) {
      const Range range = find_extremes(weights.subspan(grid.index(output, tap), grid.depth)).value_or(Range());
      steps[output] = std::max({steps[output], -range.low / levels, range.high / levels});
    }
  }
  if (granularity == Granularity::kLayer) std::ranges::fill(steps, std::ranges::max(steps));
  return steps;
}

double weight_noise(const NodeView& layer, std::span<const float> steps, std::span<const float> gradient) {
  const WeightGrid grid(layer);
  const std::span<const float> input = layer.input(linear_layout(layer).data).data.as<float>();
  const std::size_t rows = gradient.size() / steps.size();
  if (input.empty()) return 0;
  // A few tokens can be far larger than the rest, and count for far less.
  const bool has_rows = layer.op() == Op::FULLY_CONNECTED;
  const double mean_power = power_of(input) / static_cast<double>(input.size()) * grid.columns();
  double noise = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    const float* own = &gradient[row * steps.size()];
    noise += (has_rows ? power_of(input.subspan(row * grid.depth, grid.depth)) : mean_power) / 12 *
             sum_terms(steps.size(), [&](std::size_t output) { return own[output] * steps[output]; }).second;
  }
  return bounded(noise);
}

}  // namespace hone
