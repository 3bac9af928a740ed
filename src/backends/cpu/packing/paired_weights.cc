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

/// The channels that are measured together, in vectors.
constexpr int kStrip = 64;
using Strip = std::array<float, kStrip>;

/// Adds to each place the sizes of its weights, each over its channel's.
void add_places(std::span<const Strip> lines, const Strip& inverses, std::span<float> places) {
  for (std::size_t at = 0; at < lines.size(); ++at) {
    std::array<float, 8> sums{};
    for (std::size_t first = 0; first < kStrip; first += sums.size()) {
      for (std::size_t lane = 0; lane < sums.size(); ++lane)
        sums[lane] += std::abs(lines[at][first + lane]) * inverses[first + lane];
    }
    places[at] += ((sums[0] + sums[4]) + (sums[1] + sums[5])) + ((sums[2] + sums[6]) + (sums[3] + sums[7]));
  }
}

/// Returns the most zeros that a channel has, other than one of nothing else; or nothing if the weights do not suit.
std::optional<int> find_sizes(const FloatMatrix& weights, std::span<float> places, std::span<float> channels,
                              const KernelTable& kernels) {
  const auto depth = static_cast<int>(places.size());
  std::vector<Strip> lines(places.size());
  int most_zeros = 0;
  for (int first = 0; first < std::ssize(channels); first += kStrip) {
    const Interval strip{first, std::min(first + kStrip, static_cast<int>(channels.size()))};
    weights.copy_across(strip, {0, depth}, {reinterpret_cast<std::byte*>(lines.data()), sizeof(Strip)}, kernels,
                        kernels.lanes);
    Strip sums{};
    std::array<int, kStrip> zeros{};
    for (const Strip& line : lines) {
      for (int lane = 0; lane < kStrip; ++lane) {
        sums[lane] += std::abs(line[lane]);
        zeros[lane] += line[lane] == 0 ? 1 : 0;
      }
    }
    Strip inverses{};
    for (int lane = 0; lane < strip.size(); ++lane) {
      const float size = std::max(sums[lane] / static_cast<float>(depth), kLeastSize);
      if (zeros[lane] == depth) continue;
      if (!(size < 1 / kLeastSize) || zeros[lane] > std::min(depth, kMostPairedDepth) / 8) return std::nullopt;
      channels[first + lane] = size;
      inverses[lane] = 1 / size;
      most_zeros = std::max(most_zeros, zeros[lane]);
    }
    add_places(lines, inverses, places);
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
    FloatMatrix matrix{};
    const auto packed = [&](const char* layout, std::size_t floats, const auto& fill) {
      return reinterpret_cast<const float*>(
          toolkit.weights.get(toolkit.key(node, layout, 0), 4 * floats, [&](std::byte* target) {
            if (!stored.present()) matrix = FloatMatrix::of(node.input(1), stored);
            fill(reinterpret_cast<float*>(target));
          }));
    };
    const float* sizes = packed("sizes", kPlaces + depth + channels, [&](float* target) {
      if (are_whole(stored)) return;
      const std::optional<int> zeros =
          find_sizes(matrix, {target + kPlaces, depth}, {target + kPlaces + depth, channels}, toolkit.kernels);
      *target = zeros ? static_cast<float>(2 * *zeros + 4) : 0;
    });
    if (*sizes == 0) return std::nullopt;
    PairedWeights weights(node, sizes, toolkit.kernels.lanes);
    weights.packed_ =
        packed("pairs", weights.floats_, [&](float* target) { weights.pack(matrix, target, toolkit.kernels); });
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

void PairedWeights::pack(const FloatMatrix& weights, float* packed, const KernelTable& kernels) const {
  std::vector<float> inverses(sizes_ + kPlaces, sizes_ + kPlaces + depth_ + bias.size());
  std::ranges::transform(inverses, inverses.begin(), reciprocal);
  for (const Interval channels : panels) {
    const std::ptrdiff_t width = round_up(channels.size(), lanes_);
    const float* __restrict by_channel = &inverses[depth_ + channels.begin];
    for (const Block& block : blocks) {
      float* head = packed + block.start + block.rows() * channels.begin;
      float* rows = head + kPairedHeadRows * width;
      std::copy_n(sizes_ + kPlaces + depth_ + channels.begin, channels.size(), head);
      for (int part = 0; part < 3; ++part) {
        const int begin = part * block.third;
        const int count = std::min(block.third, block.depth.size() - begin);
        weights.copy_across(channels, {block.depth.begin + begin, block.depth.begin + begin + count},
                            {reinterpret_cast<std::byte*>(rows + part * width), 12 * width}, kernels, lanes_);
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
