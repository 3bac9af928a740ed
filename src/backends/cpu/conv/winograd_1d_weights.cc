// A group of taps is a polynomial, and a point's weight is its value there times a factor that the transforms count on.

#include "backends/cpu/conv/winograd_1d_weights.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace hone::cpu {
namespace {

struct FinitePoint {
  float place;
  float factor;
};

constexpr std::array<FinitePoint, kPoints1d - 1> kFinitePoints = {{{0, 1},
                                                                   {1, -2.0F / 9},
                                                                   {-1, -2.0F / 9},
                                                                   {2, 1.0F / 90},
                                                                   {-2, 1.0F / 90},
                                                                   {0.5F, 32.0F / 45},
                                                                   {-0.5F, 32.0F / 45}}};

/// From some runs of a panel's taps to the run of one point.
void evaluate_taps(const std::byte* taps, int count, std::size_t run_bytes, FinitePoint point, std::byte* target) {
  using Vector [[gnu::vector_size(16)]] = float;
  for (std::size_t at = 0; at < run_bytes; at += sizeof(Vector)) {
    Vector value{};
    for (int tap = count - 1; tap >= 0; --tap) {
      Vector weights;
      std::memcpy(&weights, taps + tap * run_bytes + at, sizeof(Vector));
      value = value * point.place + weights;
    }
    value *= point.factor;
    std::memcpy(target + at, &value, sizeof(Vector));
  }
}

Panels group_panels(const LinearLayer& linear, const TapGroups& groups, const KernelTable& kernels) {
  WeightMatrix matrix = linear.weights(1);
  matrix.runs = groups.products();
  return {matrix, Operand::kFloat, kernels};
}

}  // namespace

TapGroups::TapGroups(int window_taps)
    : taps(window_taps),
      outputs(taps <= kPoints1d + 1 - kMostOutputs1d ? kMostOutputs1d : kPoints1d / 2),
      count(divide_up(taps - 1, kPoints1d - outputs)),
      has_infinity(taps - (count - 1) * outputs == kPoints1d + 1 - outputs) {}

Winograd1dWeights::Winograd1dWeights(const LinearLayer& linear, const TapGroups& groups, const Toolkit& toolkit)
    : panels(group_panels(linear, groups, toolkit.kernels)), plain(waiting_data_of(linear.node.input(1))) {
  packed = toolkit.pack(linear.node, "points in 1-D", 0, panels.bytes, [&](const std::byte* values, std::byte* target) {
    std::vector<std::byte> untransformed;
    for (const Panel& panel : panels.list) {
      const WeightMatrix matrix = linear.weights(1).with(values).only(panel.channels);
      const Panels direct(matrix, Operand::kFloat, toolkit.kernels);
      untransformed.assign(direct.bytes, std::byte{0});
      direct.pack(matrix, untransformed.data());
      std::byte* run = std::copy_n(untransformed.data(), direct.list[0].weights, target + panel.start);
      const auto tap = [&](int index) { return &untransformed[direct.list[0].weights + index * panel.run_bytes]; };
      for (const FinitePoint point : kFinitePoints) {
        for (int group = 0; group < groups.count; ++group, run += panel.run_bytes) {
          const int first = group * groups.outputs;
          const int count = group + 1 < groups.count ? groups.outputs : groups.taps - first;
          evaluate_taps(tap(first), count, panel.run_bytes, point, run);
        }
      }
      if (groups.has_infinity) std::copy_n(tap(groups.taps - 1), panel.run_bytes, run);
    }
  });
}

}  // namespace hone::cpu
