#include "backends/cpu/packing/bounded_weights.h"

#include <algorithm>
#include <array>

namespace hone::cpu {
namespace {

/// 255 times this fits 16 bits.
constexpr int kLargestSum = 128;
/// On Zen 3 an outlier costs as much as four products save over two for this many weights, and two over int16.
constexpr int kWeightsPerQuadOutlier = 300;
constexpr int kWeightsPerPairOutlier = 150;
/// So many times less, where pixels fill its vectors.
constexpr int kManyPixelsSaving = 4;
constexpr int kLeastColumnPixels = 3;

/// The products at these places of eight are added, and those two places further on.
template <std::size_t kCount>
std::optional<BoundedWeights> find_outliers(const WeightMatrix& matrix, std::array<int, kCount> places, int most_in,
                                            int panel_width) {
  const std::int64_t length = std::int64_t{matrix.runs} * matrix.run_length;
  std::vector<Outlier> found;
  std::vector<std::size_t> starts;
  for (int channel = 0; channel < matrix.channels; ++channel) {
    if (channel % panel_width == 0) starts.push_back(found.size());
    const auto* values =
        static_cast<const std::int8_t*>(matrix.values) + std::ptrdiff_t{channel} * matrix.channel_stride;
    for (std::int64_t first = 0; first < length; first += kCount == 4 && first % 4 == 2 ? 6 : 2) {
      std::array<int, kCount> weights;
      for (std::size_t at = 0; at < kCount; ++at) weights[at] = int{values[(first + places[at]) * matrix.value_stride]};
      while (true) {
        int sum = 0;
        int magnitudes = 0;
        for (const int weight : weights) {
          sum += weight;
          magnitudes += std::abs(weight);
        }
        // Twice the sum of the positive ones, or of the negative ones.
        if (magnitudes + std::abs(sum) <= 2 * kLargestSum) break;
        const auto largest = sum > 0 ? std::ranges::max_element(weights) : std::ranges::min_element(weights);
        const std::int64_t at = first + places[largest - weights.begin()];
        found.push_back(
            {static_cast<std::uint16_t>(at / matrix.run_length), static_cast<std::uint16_t>(at % matrix.run_length),
             static_cast<std::uint8_t>(channel % panel_width), static_cast<std::int8_t>(std::exchange(*largest, 0))});
      }
    }
    // The first channels may tell enough to give up.
    if (std::ssize(found) * most_in > length * std::min(2 * channel + matrix.channels / 10 + 1, matrix.channels))
      return std::nullopt;
  }
  starts.push_back(found.size());
  found.shrink_to_fit();
  return BoundedWeights{kCount == 4, std::move(found), std::move(starts)};
}

/// Whole vectors are stored, and the last may start at the last pixel.
std::ptrdiff_t column_stride(int pixels, int lanes) { return std::ptrdiff_t{4} * round_up(pixels + lanes - 1, lanes); }

}  // namespace

std::optional<BoundedWeights> BoundedWeights::of(const WeightMatrix& matrix, bool has_many_pixels,
                                                 const KernelTable& kernels) {
  const int width = kernels.lanes * kernels.panel_vectors;
  const int saving = has_many_pixels ? kManyPixelsSaving : 1;
  auto result = find_outliers(matrix, std::array{0, 1, 4, 5}, kWeightsPerQuadOutlier / saving, width);
  if (!result) result = find_outliers(matrix, std::array{0, 1}, kWeightsPerPairOutlier / saving, width);
  if (!result) return std::nullopt;
  const auto order = [&](const Outlier& outlier) {
    return std::int64_t{outlier.channel & -kernels.lanes} << 32 | std::int64_t{outlier.run} << 16 | outlier.position;
  };
  for (std::size_t panel = 0; panel + 1 < result->panel_starts.size(); ++panel) {
    std::ranges::sort(result->outliers.data() + result->panel_starts[panel],
                      result->outliers.data() + result->panel_starts[panel + 1], {}, order);
  }
  return result;
}

std::span<const Outlier> BoundedWeights::in_panel(int panel) const {
  return std::span(outliers).subspan(panel_starts[panel], panel_starts[panel + 1] - panel_starts[panel]);
}

void BoundedWeights::remove_outliers(const Panels& panels, std::byte* packed) const {
  for (int index = 0; index < std::ssize(panels.list); ++index) {
    const Panel& panel = panels.list[index];
    const std::size_t row_bytes = panel.run_bytes / panels.run_groups;
    for (const auto& [run, position, channel, weight] : in_panel(index))
      packed[panel.weights + run * panel.run_bytes + position / 4 * row_bytes + channel * 4 + position % 4] = {};
  }
}

std::int64_t BoundedWeights::column_bytes(const Panels& panels, int pixels) {
  return column_stride(pixels, panels.lanes) * panels.runs * panels.run_groups;
}

void BoundedWeights::find_columns(const GemmCall& call, std::byte* columns, const KernelTable& kernels) const {
  if (outliers.empty() || call.pixel_count < kLeastColumnPixels) return;
  const std::ptrdiff_t line_bytes = column_stride(call.pixel_count, kernels.lanes);
  for (int first = 0, end = 0; first < call.pixel_count; first = end) {
    // Pixels that are evenly spaced go together.
    const int most = std::min(first + kernels.lanes, call.pixel_count);
    const std::ptrdiff_t stride = first + 1 < most ? call.pixels[first + 1] - call.pixels[first] : 0;
    for (end = first + 1; end < most && call.pixels[end] - call.pixels[end - 1] == stride;) ++end;
    for (int run = 0; run < call.run_count; ++run) {
      kernels.transpose_words({call.pixels[first] + call.run_offsets[run], stride},
                              {columns + line_bytes * run * call.run_groups + std::ptrdiff_t{4} * first, line_bytes},
                              {end - first, call.run_groups});
    }
  }
}

void BoundedWeights::multiply(const GemmCall& call, int panel, const std::byte* columns,
                              const KernelTable& kernels) const {
  const BoundedKernels& bounded = kernels.bounded_unsigned;
  (adds_quads ? bounded.gemm_quads : bounded.gemm_pairs)(call, nullptr);
  const std::span<const Outlier> some = in_panel(panel);
  if (call.pixel_count >= kLeastColumnPixels)
    return bounded.add_outliers(call, {columns, column_stride(call.pixel_count, kernels.lanes)}, some.data(),
                                static_cast<int>(some.size()));
  std::byte* sums = call.output.data;
  for (const std::byte* pixel : std::span(call.pixels, call.pixel_count)) {
    const std::ptrdiff_t* run_offsets = call.run_offsets;
    for (const auto& [run, position, channel, weight] : some)
      reinterpret_cast<std::int32_t*>(sums)[channel] +=
          weight * std::to_integer<int>(pixel[run_offsets[run] + position]);
    sums += call.output.stride;
  }
}

}  // namespace hone::cpu
