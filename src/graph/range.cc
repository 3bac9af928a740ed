#include "graph/range.h"

#include <array>
#include <cmath>
#include <limits>

#include "base/text.h"

namespace hone {
namespace {

/// Small enough not to coarsen what is computed from a tensor that was always 0.
constexpr double kScaleOfEmptyRange = 0x1p-20;
/// The product of two scales is still a normal float.
constexpr double kSmallestScale = 0x1p-50;

}  // namespace

std::optional<Range> find_extremes(std::span<const float> values) {
  if (values.empty()) return Range();
  // Independent lanes let the compiler use vectors. x * 0 is 0 for a finite x, and NaN for any other.
  constexpr std::size_t kLanes = 16;
  std::array<float, kLanes> lows{};
  std::array<float, kLanes> highs{};
  std::array<float, kLanes> residues{};
  lows.fill(values[0]);
  highs.fill(values[0]);
  const auto see = [&](std::size_t lane, float value) {
    lows[lane] = value < lows[lane] ? value : lows[lane];
    highs[lane] = value > highs[lane] ? value : highs[lane];
    residues[lane] += value * 0;
  };
  std::size_t index = 0;
  for (; index + kLanes <= values.size(); index += kLanes) {
    // The values are seldom in this core's caches, and this is the first pass over them.
    constexpr std::size_t kAhead = 512;
    __builtin_prefetch(&values[std::min(index + kAhead, values.size() - 1)]);
    for (std::size_t lane = 0; lane < kLanes; ++lane) see(lane, values[index + lane]);
  }
  for (; index < values.size(); ++index) see(0, values[index]);
  if (std::any_of(residues.begin(), residues.end(), [](float residue) { return std::isnan(residue); }))
    return std::nullopt;
  return Range{*std::min_element(lows.begin(), lows.end()), *std::max_element(highs.begin(), highs.end())};
}

Range constant_range(const Tensor& constant) {
  const std::optional<Range> extremes = find_extremes(constant.data.as<float>());
  if (!extremes) fail("constant {} holds NaN or infinity, which no scale can cover", quote(constant.name));
  Range range;
  range.include(*extremes);
  return range;
}

float nearest_finite(float value) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  return std::isnan(value) ? 0 : std::clamp(value, -kLargest, kLargest);
}

Range mask_range(const Tensor& constant) {
  const std::span<const float> values = constant.data.as<float>();
  Range range;
  if (const std::optional<Range> extremes = find_extremes(values)) {
    range.include(*extremes);
  } else {
    for (const float value : values) range.include({nearest_finite(value), nearest_finite(value)});
  }
  return range;
}

Quantization cover_symmetrically(Range range, DataType type, double least_scale) {
  const double steps = (1 << (bit_width(type) - 1)) - 1;
  const double exact = range.width() > 0 ? std::max(-range.low, range.high) / steps : kScaleOfEmptyRange;
  return {{static_cast<float>(std::max({exact, least_scale, kSmallestScale}))}, {0}};
}

Range spanned_range(const Quantization& quantization, DataType type) {
  const auto real = [&](std::int64_t stored) {
    return static_cast<float>(stored - quantization.zero_points[0]) * quantization.scales[0];
  };
  return {real(integer_range(type).lowest), real(integer_range(type).highest)};
}

Quantization cover_range(Range range, DataType type, double least_scale) {
  if (type == DataType::kInt16) return cover_symmetrically(range, type, least_scale);
  const IntegerRange stored = integer_range(type);
  const double steps = stored.highest - stored.lowest;
  const double exact = range.width() > 0 ? range.width() / steps : kScaleOfEmptyRange;
  const auto scale = static_cast<float>(std::max({exact, least_scale, kSmallestScale}));
  return {{scale}, {stored.lowest + std::llround(std::min(-double{range.low} / scale, steps))}};
}

Quantization change_type(Quantization quantization, DataType from, DataType to) {
  for (std::int64_t& zero : quantization.zero_points) zero += integer_range(to).lowest - integer_range(from).lowest;
  return quantization;
}

std::int64_t run_of_one_scale(const Shape& shape, const Quantization& quantization) {
  return element_count(shape, quantization.scales.size() > 1 ? quantization.axis + 1 : 0, rank_of(shape));
}

}  // namespace hone
