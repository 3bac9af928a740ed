#include "backends/cpu/panels.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace hone::cpu {
namespace {

/// Writes the rows of a panel that follow its starting sums, one channel's run at a time. kGroup values of a channel
/// lie side by side, and a run has `run_rows` rows of those.
template <int kGroup, class Stored, class Packed, class Convert>
void pack_weights(const Stored* weights, const Convert& convert, const WeightMatrix& matrix, Interval channels,
                  int row_lanes, int run_rows, Packed* rows) {
  // Short pieces of each channel in turn keep the rows that are being written in the first cache.
  constexpr int kPiece = 64 * kGroup;
  const std::ptrdiff_t row_size = std::ptrdiff_t{row_lanes} * kGroup;
  const std::ptrdiff_t step = matrix.value_stride;
  for (int run = 0; run < matrix.runs; ++run, rows += run_rows * row_size) {
    for (int first = 0; first < matrix.run_length; first += kPiece) {
      const int count = std::min(kPiece, matrix.run_length - first);
      for (int lane = 0; lane < channels.size(); ++lane) {
        const Stored* from = weights + std::ptrdiff_t{channels.begin + lane} * matrix.channel_stride +
                             (run * matrix.run_length + first) * step;
        Packed* to = rows + first / kGroup * row_size + lane * kGroup;
        int index = 0;
        for (; index + kGroup <= count; index += kGroup, to += row_size) {
          for (int part = 0; part < kGroup; ++part) to[part] = convert(from[(index + part) * step]);
        }
        for (; index < count; ++index) *to++ = convert(from[index * step]);
      }
    }
  }
}

/// Bytes as pixels keep their zero point, so its share is taken out of the starting sums.
void subtract_zero_point_share(std::uint32_t zero, int row_lanes, int together, std::size_t rows, std::byte* panel) {
  auto* sums = reinterpret_cast<std::uint32_t*>(panel);
  const auto* weights = reinterpret_cast<const std::int8_t*>(sums + row_lanes);
  for (std::size_t row = 0; row < rows; row += together) {
    for (int lane = 0; lane < row_lanes; ++lane) {
      for (int group = 0; group < together; ++group, weights += 4)
        sums[lane] -= zero * static_cast<std::uint32_t>(weights[0] + weights[1] + weights[2] + weights[3]);
    }
  }
}

std::uint16_t to_bfloat16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return static_cast<std::uint16_t>(std::isnan(value) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

Gemm gemm_for(Operand operand, const KernelTable& kernels) {
  if (operand == Operand::kFloat) return kernels.gemm_float;
  if (operand == Operand::kBFloat16) return kernels.gemm_bfloat16;
  if (operand == Operand::kBytes) return kernels.gemm_bytes;
  return operand == Operand::kInt16 ? kernels.gemm_int16 : kernels.gemm_int16_by_int8;
}

}  // namespace

Panels::Panels(const WeightMatrix& matrix, Operand packed_for, const KernelTable& kernels)
    : operand(packed_for),
      gemm(gemm_for(operand, kernels)),
      lanes(kernels.lanes),
      runs(matrix.runs),
      run_groups(round_up(divide_up(matrix.run_length, 4 / pixel_element_bytes(operand)), gemm.group_multiple)) {
  const int width = lanes * kernels.panel_vectors;
  const int per_group = matrix.channels / matrix.groups;
  for (int group = 0; group < matrix.groups; ++group) {
    for (int first = 0; first < per_group; first += width) {
      const Interval channels{group * per_group + first, group * per_group + std::min(first + width, per_group)};
      const std::size_t row_bytes = round_up(channels.size(), lanes) * std::size_t{4};
      const std::size_t run_bytes = run_groups * (operand == Operand::kInt16ByInt8 ? row_bytes / 2 : row_bytes);
      list.push_back({channels, group, bytes, bytes + row_bytes, run_bytes, row_bytes + runs * run_bytes});
      bytes += list.back().bytes;
    }
  }
}

void Panels::pack(const WeightMatrix& matrix, std::byte* target) const {
  for (const Panel& panel : list) {
    const int row_lanes = round_up(panel.channels.size(), lanes);
    if (matrix.bias != nullptr)
      std::copy_n(matrix.bias + std::ptrdiff_t{panel.channels.begin} * 4, panel.channels.size() * 4,
                  target + panel.start);
    const auto pack_as = [&]<class Stored, class Pixel>(Stored, Pixel, const auto& convert) {
      const auto* values = static_cast<const Stored*>(matrix.values);
      auto* rows = reinterpret_cast<decltype(convert(Stored{}))*>(target + panel.weights);
      if (gemm.groups_together == 1)
        return pack_weights<4 / sizeof(Pixel)>(values, convert, matrix, panel.channels, row_lanes, run_groups, rows);
      pack_weights<8 / sizeof(Pixel)>(values, convert, matrix, panel.channels, row_lanes, run_groups / 2, rows);
    };
    if (operand == Operand::kFloat) {
      pack_as(0.0F, 0.0F, [](float value) { return value; });
    } else if (operand == Operand::kBFloat16) {
      pack_as(0.0F, std::uint16_t{}, [](float value) { return to_bfloat16(value); });
    } else {
      const auto centred = [zero = matrix.zero_point]<class Packed>(Packed) {
        return [zero](int value) { return static_cast<Packed>(value - zero); };
      };
      visit_type<std::int8_t, std::uint8_t>(matrix.type, [&](auto stored) {
        if (operand == Operand::kInt16) return pack_as(stored, std::int16_t{}, centred(std::int16_t{}));
        if (operand == Operand::kInt16ByInt8) return pack_as(stored, std::int16_t{}, centred(std::int8_t{}));
        pack_as(stored, std::uint8_t{}, centred(std::int8_t{}));
        subtract_zero_point_share(matrix.pixel_zero_point, row_lanes, gemm.groups_together,
                                  static_cast<std::size_t>(runs) * run_groups, target + panel.start);
      });
    }
  }
}

std::span<const Panel> Panels::within(Interval channels) const {
  const auto from = [&](int channel) {
    return std::partition_point(list.begin(), list.end(),
                                [&](const Panel& panel) { return panel.channels.begin < channel; });
  };
  return {from(channels.begin), from(channels.end)};
}

GemmCall Panels::call(const std::byte* packed, const Panel& panel, const Panel& next) const {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  return {.run_count = runs,
          .run_groups = run_groups,
          .starts = packed + panel.start,
          .weights = packed + panel.weights,
          .channels = panel.channels.size(),
          .clamp = {-kInfinity, kInfinity},
          .upcoming = packed + next.start,
          .upcoming_bytes = next.bytes};
}

}  // namespace hone::cpu
