#include "backends/cpu/packing/paired_weights.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace hone::cpu {
namespace {

/// A size has a reciprocal from here on.
constexpr float kLeastSize = 1e-30F;

float reciprocal(float size) { return size != 0 ? 1 / size : 0; }

float mean_size(std::span<const float> row) {
  // Separate sums let the compiler use vectors.
  std::array<float, 16> sums{};
  std::size_t at = 0;
  for (; at + sums.size() <= row.size(); at += sums.size()) {
    for (std::size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += std::abs(row[at + lane]);
  }
  for (; at < row.size(); ++at) sums[0] += std::abs(row[at]);
  return std::accumulate(sums.begin(), sums.end(), 0.0F) / static_cast<float>(row.size());
}

/// Returns the most zeros that a channel has, other than one of nothing else; or nothing if the weights do not suit.
std::optional<int> find_sizes(std::span<const float> weights, std::span<float> places, std::span<float> channels) {
  if (std::ranges::all_of(weights, [](float weight) { return weight == std::trunc(weight); })) return std::nullopt;
  int most_zeros = 0;
  for (std::size_t channel = 0; channel < channels.size(); ++channel) {
    const std::span<const float> row = weights.subspan(channel * places.size(), places.size());
    const float size = std::max(mean_size(row), kLeastSize);
    int zeros = 0;
    for (std::size_t at = 0; at < row.size(); ++at) {
      places[at] += std::abs(row[at]) * (1 / size);
      zeros += row[at] == 0 ? 1 : 0;
    }
    if (zeros == std::ssize(row)) continue;
    if (!(size < 1 / kLeastSize) || zeros > std::min<std::ptrdiff_t>(std::ssize(row), kMostPairedDepth) / 8)
      return std::nullopt;
    channels[channel] = size;
    most_zeros = std::max(most_zeros, zeros);
  }
  // No factor is above 1, so that none makes an input infinite. The signs are mixed, or else the products of pairs of
  // positive inputs would add up to far more than the result.
  const float largest = std::ranges::max(places);
  const auto live = std::ranges::count_if(channels, [](float size) { return size != 0; });
  for (float& size : channels) size *= largest / static_cast<float>(live);
  std::uint32_t random = 1;
  for (float& size : places) {
    random = random * 1664525 + 1013904223;
    if (size != 0) size = std::max(size / largest, kLeastSize) * (random >> 31 != 0 ? -1.0F : 1.0F);
  }
  return most_zeros;
}

}  // namespace

const PairedWeights* PairedWeights::of(const NodeView& node, const Toolkit& toolkit) {
  const auto make = [&]() -> std::optional<PairedWeights> {
    const auto channels = static_cast<std::size_t>(node.input(1).shape[0]);
    const auto depth = static_cast<std::size_t>(node.input(1).elements()) / channels;
    Bytes stored;
    const auto packed = [&](const char* layout, std::size_t floats, const auto& fill) {
      return reinterpret_cast<const float*>(
          toolkit.weights.get(toolkit.key(node, layout, 0), 4 * floats, [&](std::byte* target) {
            if (!stored.present()) stored = data_of(node.input(1));
            fill(reinterpret_cast<float*>(target));
          }));
    };
    const float* sizes = packed("sizes", kPlaces + depth + channels, [&](float* target) {
      const std::optional<int> zeros =
          find_sizes(stored.as<float>(), {target + kPlaces, depth}, {target + kPlaces + depth, channels});
      *target = zeros ? static_cast<float>(2 * *zeros + 4) : 0;
    });
    if (*sizes == 0) return std::nullopt;
    PairedWeights weights(node, sizes, toolkit.kernels.lanes);
    weights.packed_ = packed("pairs", weights.floats_,
                             [&](float* target) { weights.pack(stored.as<float>().data(), target, toolkit.kernels); });
    stored.release_pages();
    return weights;
  };
  const std::optional<PairedWeights>& found = toolkit.once(node, "paired", 0, make);
  return found ? &*found : nullptr;
}

PairedWeights::PairedWeights(const NodeView& node, const float* sizes, int lanes)
    : bias(node.input(1).shape[0]),
      lanes_(lanes),
      depth_(static_cast<int>(node.input(1).elements() / std::ssize(bias))),
      sizes_(sizes) {
  if (node.has_input(2)) std::ranges::copy(node.input(2).data.as<float>(), bias.begin());
  const auto channels = static_cast<int>(bias.size());
  const int vectors = divide_up(channels, lanes);
  for (int first = 0; first < vectors;) {
    const int end = first + ((vectors - first) % kNarrowPairedPanel == 0 ? kNarrowPairedPanel : kWidePairedPanel);
    panels.push_back({first * lanes, std::min(end * lanes, channels)});
    first = end;
  }
  // Blocks start at whole vectors, and but for the last have thirds of whole vectors.
  const int step = 3 * lanes;
  const int count = divide_up(depth_, kMostPairedDepth);
  for (int index = 0; index < count; ++index) {
    const Interval steps = share({0, divide_up(depth_, step)}, index, count);
    const Interval depth{steps.begin * step, std::min(steps.end * step, depth_)};
    blocks.push_back({depth, divide_up(depth.size(), 3), floats_});
    floats_ += static_cast<std::size_t>(blocks.back().rows()) * vectors * lanes;
  }
}

void PairedWeights::pack(const float* weights, float* packed, const KernelTable& kernels) const {
  std::vector<float> inverses(sizes_ + kPlaces, sizes_ + kPlaces + depth_ + bias.size());
  std::ranges::transform(inverses, inverses.begin(), reciprocal);
  for (const Interval channels : panels) {
    const std::ptrdiff_t width = round_up(channels.size(), lanes_);
    const float* __restrict by_channel = &inverses[depth_ + channels.begin];
    for (const Block& block : blocks) {
      float* head = packed + block.start + block.rows() * channels.begin;
      float* rows = head + kPairedHeadRows * width;
      const float* first = weights + std::ptrdiff_t{channels.begin} * depth_ + block.depth.begin;
      std::copy_n(sizes_ + kPlaces + depth_ + channels.begin, channels.size(), head);
      for (int part = 0; part < 3; ++part) {
        const int begin = part * block.third;
        const int count = std::min(block.third, block.depth.size() - begin);
        kernels.transpose_words({reinterpret_cast<const std::byte*>(first + begin), std::ptrdiff_t{4} * depth_},
                                {reinterpret_cast<std::byte*>(rows + part * width), 12 * width},
                                {channels.size(), count});
        float* row = rows + part * width;
        for (const float by_place : std::span(inverses).subspan(block.depth.begin + begin, count)) {
          for (int lane = 0; lane < channels.size(); ++lane) row[lane] = row[lane] * by_channel[lane] * by_place;
          row += 3 * width;
        }
      }
      float* __restrict pairs = head + width;
      for (const float* row = rows; row < rows + 3 * width * block.third; row += 3 * width) {
        for (std::ptrdiff_t lane = 0; lane < width; ++lane) pairs[lane] -= row[lane] * row[width + lane];
      }
    }
  }
}

}  // namespace hone::cpu
