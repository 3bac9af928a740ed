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

/// The products at these places of eight are added, and those two places further on.
template <std::size_t kCount>
bool find_outliers(const WeightMatrix& matrix, std::array<int, kCount> places, int most_in,
                   std::vector<BoundedWeights::Outlier>& found) {
  const std::int64_t length = std::int64_t{matrix.runs} * matrix.run_length;
  found.clear();
  for (int channel = 0; channel < matrix.channels; ++channel) {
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
        found.push_back({channel, static_cast<int>(at / matrix.run_length), static_cast<int>(at % matrix.run_length),
                         std::exchange(*largest, 0)});
      }
    }
    // The first channels may tell enough to give up.
    if (std::ssize(found) * most_in > length * std::min(2 * channel + matrix.channels / 10 + 1, matrix.channels))
      return false;
  }
  return true;
}

}  // namespace

std::optional<BoundedWeights> BoundedWeights::of(const WeightMatrix& matrix) {
  BoundedWeights result{};
  result.adds_quads = find_outliers(matrix, std::array{0, 1, 4, 5}, kWeightsPerQuadOutlier, result.outliers);
  if (result.adds_quads || find_outliers(matrix, std::array{0, 1}, kWeightsPerPairOutlier, result.outliers))
    return result;
  return std::nullopt;
}

void BoundedWeights::remove_outliers(const Panels& panels, std::byte* packed) const {
  for (const auto& [channel, run, position, weight] : outliers) {
    const Panel& panel = panels.list[channel / panels.width];
    const std::size_t row_bytes = panel.run_bytes / panels.run_groups;
    packed[panel.weights + run * panel.run_bytes + position / 4 * row_bytes + channel % panels.width * 4 +
           position % 4] = {};
  }
}

void BoundedWeights::multiply(const GemmCall& call, int first_channel, const BoundedKernels& kernels) const {
  (adds_quads ? kernels.gemm_quads : kernels.gemm_pairs)(call, nullptr);
  auto next = std::ranges::lower_bound(outliers, first_channel, {}, &Outlier::channel);
  for (; next != outliers.end() && next->channel < first_channel + call.channels; ++next) {
    const std::ptrdiff_t offset = call.run_offsets[next->run] + next->position;
    std::byte* sum = call.output.data + std::ptrdiff_t{4} * (next->channel - first_channel);
    const int weight = next->weight;
    for (const std::byte* pixel : std::span(call.pixels, call.pixel_count)) {
      *reinterpret_cast<std::int32_t*>(sum) += weight * std::to_integer<int>(pixel[offset]);
      sum += call.output.stride;
    }
  }
}

}  // namespace hone::cpu
