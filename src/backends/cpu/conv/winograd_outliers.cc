#include "backends/cpu/conv/winograd_outliers.h"

#include <algorithm>
#include <array>

namespace hone::cpu {
namespace {

constexpr int kMostPoints = 6;

}  // namespace

WinogradOutliers::WinogradOutliers(const LinearLayer& linear, Bytes weights, WinogradTile tile,
                                   const InputPacker& packer, const KernelTable& kernels)
    : kernels_(kernels),
      tile_(tile),
      taps_(linear.window.y.taps),
      depth_(linear.depth),
      output_(linear.output),
      pixel_bytes_(packer.pixel_bytes()),
      row_bytes_(packer.row_bytes()),
      weights_(std::move(weights)),
      bias_(output_.channels),
      clamp_(linear.clamp()) {
  if (linear.node.has_input(2)) std::ranges::copy(linear.node.input(2).data.as<float>(), bias_.begin());
  const Interval middle{tile.outputs > taps_ ? taps_ - 1 : taps_ / 2, (tile.outputs > taps_ ? taps_ : taps_ / 2) + 1};
  for (int row = middle.begin; row < middle.end; ++row) {
    for (int column = middle.begin; column < middle.end; ++column) probes_.push_back(offset_of(row, column));
  }
}

void WinogradOutliers::recompute(const Band& band, Interval tile_rows, std::span<const std::byte> packed_input,
                                 const std::byte* const* corners) const {
  // Nearly every tile is cleared by two bounds: no input is above the peak of all, and no window below its probe.
  const std::byte* start = packed_input.data();
  std::uint32_t peak = 0;
  kernels_.find_peaks({&start, 1, 0, std::ssize(packed_input) / 4, &peak});
  constexpr int kBatch = 64;
  const int across = divide_up(output_.width, tile_.outputs);
  for (int first = 0; first < tile_rows.size() * across; first += kBatch) {
    const int count = std::min(kBatch, tile_rows.size() * across - first);
    std::array<std::uint32_t, kBatch> least;
    std::array<std::uint32_t, kBatch> probed;
    least.fill(peak);
    for (const std::ptrdiff_t probe : probes_) {
      kernels_.find_peaks({corners + first, count, probe, depth_, probed.data()});
      for (int at = 0; at < count; ++at) least[at] = std::min(least[at], probed[at]);
    }
    for (int at = first; at < first + count; ++at) {
      if (drowns(peak, least[at - first]))
        recompute_tile(band, corners[at], (tile_rows.begin + at / across) * tile_.outputs, at % across * tile_.outputs);
    }
  }
}

void WinogradOutliers::recompute_tile(const Band& band, const std::byte* corner, int y, int x) const {
  const int points = tile_.points;
  std::array<const std::byte*, std::size_t{kMostPoints} * kMostPoints> pixels{};
  std::array<std::uint32_t, pixels.size()> peaks{};
  for (int row = 0; row < points; ++row) {
    for (int column = 0; column < points; ++column) pixels[row * points + column] = corner + offset_of(row, column);
  }
  kernels_.find_peaks({pixels.data(), points * points, 0, depth_, peaks.data()});
  const std::uint32_t tile_peak = std::ranges::max(peaks);
  const std::ptrdiff_t filter_floats = std::ptrdiff_t{taps_} * taps_ * depth_;
  for (int row = 0; row < std::min(tile_.outputs, band.rows.end - y); ++row) {
    for (int column = 0; column < std::min(tile_.outputs, output_.width - x); ++column) {
      std::uint32_t peak = 0;
      for (int tap = 0; tap < taps_; ++tap)
        peak = std::max(peak, std::ranges::max(std::span(peaks).subspan((row + tap) * points + column, taps_)));
      if (!drowns(tile_peak, peak)) continue;
      const Target target = band.target(output_, y + row, band.channels.begin);
      kernels_.convolve_pixel({.corner = corner + offset_of(row, column),
                               .rows = peak == 0 ? 0 : taps_,
                               .row_bytes = row_bytes_,
                               .row_floats = taps_ * depth_,
                               .filters = weights_.as<float>().data() + band.channels.begin * filter_floats,
                               .bias = &bias_[band.channels.begin],
                               .channels = band.channels.size(),
                               .clamp = clamp_,
                               .output = target.data + (x + column) * target.stride});
    }
  }
}

}  // namespace hone::cpu
