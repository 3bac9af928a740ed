// A row of taps is a polynomial, and a point's weight is its value there times a factor that the transforms count on.
// Those factors are whole numbers, at the price of sums that come out too large by the square of `scale`.

#include "backends/cpu/conv/winograd_weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backends/cpu/packing/float_matrix.h"
#include "backends/cpu/packing/int8_coding.h"

namespace hone::cpu {
namespace {

int scale(WinogradTile tile) { return tile.points == 4 ? 2 : 24; }

template <class T, int kTaps, int kPoints>
[[gnu::always_inline]] inline void at_points(const T (&g)[kTaps], T (&points)[kPoints]) {
  T even = g[0] + g[2];
  T odd = g[1];
  if constexpr (kPoints == 4) {
    points[0] = g[0] * 2;
    points[1] = even + odd;
    points[2] = even - odd;
    points[3] = g[2] * 2;
  } else {
    T even_of_two = g[0] + g[2] * 4;
    T odd_of_two = g[1] * 2;
    if constexpr (kTaps == 5) {
      even += g[4];
      odd += g[3];
      even_of_two += g[4] * 16;
      odd_of_two += g[3] * 8;
    }
    points[0] = g[0] * 6;
    points[1] = (even + odd) * -2;
    points[2] = (odd - even) * 2;
    points[3] = even_of_two + odd_of_two;
    points[4] = even_of_two - odd_of_two;
    points[5] = g[kTaps - 1] * 6;
  }
}

/// From the runs of a panel's taps to those of its points, whatever the order within a run.
template <class Element, int kPoints, int kTaps>
void transform(const std::byte* taps, std::size_t run_bytes, Element factor, std::byte* points) {
  using Vector [[gnu::vector_size(16)]] = Element;
  for (std::size_t at = 0; at < run_bytes; at += sizeof(Vector)) {
    Vector halfway[kPoints][kTaps];
#pragma GCC unroll 8
    for (int y = 0; y < kTaps; ++y) {
      Vector row[kTaps];
#pragma GCC unroll 8
      for (int x = 0; x < kTaps; ++x) {
        std::memcpy(&row[x], taps + (y * kTaps + x) * run_bytes + at, sizeof(Vector));
        row[x] *= factor;
      }
      Vector spread[kPoints];
      at_points(row, spread);
#pragma GCC unroll 8
      for (int x = 0; x < kPoints; ++x) halfway[x][y] = spread[x];
    }
    for (int x = 0; x < kPoints; ++x) {
      Vector column[kPoints];
      at_points(halfway[x], column);
#pragma GCC unroll 8
      for (int y = 0; y < kPoints; ++y)
        std::memcpy(points + (x * kPoints + y) * run_bytes + at, &column[y], sizeof(Vector));
    }
  }
}

Panels point_panels(const LinearLayer& linear, WinogradTile tile, const KernelTable& kernels) {
  WeightMatrix matrix = linear.weights(1);
  matrix.runs = tile.points * tile.points;
  return {matrix, linear.quantization ? Operand::kInt16 : Operand::kFloat, kernels};
}

}  // namespace

bool WinogradWeights::is_accurate(const LinearLayer& linear, WinogradTile tile) {
  if (!linear.quantization) {
    if (are_whole(waiting_data_of(linear.node.input(1)))) return false;
    // Six points lose a digit of the sums, which would show beside results that are clamped to much less.
    return tile.points == 4 || std::isinf(linear.clamp().high);
  }
  if (linear.window.y.taps != 3) return false;
  const std::int64_t limit = std::int64_t{1} << (tile.points == 4 ? 29 : 25);
  const std::int64_t lowest = 128 + linear.input_bytes().zero;
  const std::int64_t highest = 255 - lowest;
  const Int8Input coding = int8_input(linear.node.input(1).type, linear.quantization->weight_zero_point);
  if (lowest < 0 || highest < 0 || coding.zero < -128 || coding.zero > 127) return false;
  const std::int64_t length = std::int64_t{linear.taps()} * linear.depth;
  if (length * 255 * 255 < limit) return true;
  if (length * 255 >= limit) return false;
  const std::span<const std::int8_t> stored = linear.node.input(1).data.as<std::int8_t>();
  for (int channel = 0; channel < linear.output.channels; ++channel) {
    std::int32_t positive = 0;
    std::int32_t negative = 0;
    for (const std::int8_t value : stored.subspan(channel * length, length)) {
      const int weight = (value ^ coding.flip) - coding.zero;
      positive += std::max(weight, 0);
      negative += std::max(-weight, 0);
    }
    if (std::max(highest * positive + lowest * negative, highest * negative + lowest * positive) >= limit) return false;
  }
  return true;
}

WinogradWeights::WinogradWeights(const LinearLayer& linear, WinogradTile tile, const Toolkit& toolkit)
    : panels(point_panels(linear, tile, toolkit.kernels)), plain(waiting_data_of(linear.node.input(1))) {
  const auto pack = [&](const std::byte* values, std::byte* target) {
    const float factor = 1.0F / static_cast<float>(scale(tile) * scale(tile));
    for (const Panel& panel : panels.list) {
      const WeightMatrix matrix = linear.weights(1).with(values).only(panel.channels);
      const Panels direct(matrix, panels.operand, toolkit.kernels);
      std::vector<std::byte> packed(direct.bytes);
      direct.pack(matrix, packed.data());
      const std::byte* taps = &packed[direct.list[0].weights];
      std::byte* points = target + panel.weights;
      if (linear.quantization) {
        (tile.points == 4 ? transform<std::int16_t, 4, 3> : transform<std::int16_t, 6, 3>)(taps, panel.run_bytes, 1,
                                                                                           points);
      } else if (linear.window.y.taps == 5) {
        transform<float, 6, 5>(taps, panel.run_bytes, factor, points);
      } else {
        (tile.points == 4 ? transform<float, 4, 3> : transform<float, 6, 3>)(taps, panel.run_bytes, factor, points);
      }
    }
  };
  packed_ = toolkit.pack(linear.node, "points", tile.points, panels.bytes, pack);
}

}  // namespace hone::cpu
