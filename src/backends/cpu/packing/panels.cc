#include "backends/cpu/packing/panels.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "backends/cpu/packing/float_matrix.h"
#include "ops/layout/square_transpose.h"

namespace hone::cpu {
namespace {

constexpr int kChannelsAtOnce = 4;

/// Turns four lines of `count` groups into `count` rows of four.
template <std::size_t kGroupBytes, std::size_t kLineBytes>
void transpose_groups(const std::byte (&lines)[kChannelsAtOnce][kLineBytes], int count, std::byte* rows,
                      std::ptrdiff_t row_bytes) {
  int group = 0;
  if constexpr (kGroupBytes == 4) {
    for (; group + 4 <= count; group += 4, rows += 4 * row_bytes)
      Square<std::uint32_t>::transpose(&lines[0][4 * group], kLineBytes, rows, row_bytes);
  }
  for (; group < count; ++group, rows += row_bytes) {
    for (int line = 0; line < kChannelsAtOnce; ++line)
      std::memcpy(rows + line * kGroupBytes, &lines[line][group * kGroupBytes], kGroupBytes);
  }
}

/// Writes the rows of a panel that follow its starting sums. kGroup values of a channel lie side by side, and a run has
/// `run_rows` rows of those.
template <int kGroup, class Stored, class Convert>
void pack_weights(const Stored* weights, Convert convert, const WeightMatrix& matrix, Interval channels, int row_lanes,
                  int run_rows, std::byte* rows) {
  using Packed = decltype(convert(Stored{}));
  // Short pieces of each channel in turn keep the rows that are being written in the first cache.
  constexpr int kPiece = 64 * kGroup;
  constexpr std::size_t kGroupBytes = kGroup * sizeof(Packed);
  const auto row_bytes = static_cast<std::ptrdiff_t>(row_lanes * kGroupBytes);
  const std::ptrdiff_t step = matrix.value_stride;
  alignas(16) std::byte lines[kChannelsAtOnce][kPiece * sizeof(Packed)];
  for (int run = 0; run < matrix.runs; ++run, rows += run_rows * row_bytes) {
    for (int first = 0; first < matrix.run_length; first += kPiece) {
      const int count = std::min(kPiece, matrix.run_length - first);
      for (int lane = 0; lane < channels.size(); lane += kChannelsAtOnce) {
        const int present = std::min(kChannelsAtOnce, channels.size() - lane);
        if (present < kChannelsAtOnce || count % kGroup != 0) std::memset(lines, 0, sizeof(lines));
        for (int line = 0; line < present; ++line) {
          const Stored* from = weights + std::ptrdiff_t{channels.begin + lane + line} * matrix.channel_stride +
                               (std::ptrdiff_t{run} * matrix.run_length + first) * step;
          auto* to = reinterpret_cast<Packed*>(lines[line]);
          if (step == 1) {
            for (int index = 0; index < count; ++index) to[index] = convert(from[index]);
          } else {
            for (int index = 0; index < count; ++index) to[index] = convert(from[index * step]);
          }
        }
        transpose_groups<kGroupBytes>(lines, divide_up(count, kGroup),
                                      rows + first / kGroup * row_bytes + lane * kGroupBytes, row_bytes);
      }
    }
  }
}

/// Bytes as pixels keep their zero point, so its share is taken out of the starting sums.
template <class Stored>
void subtract_zero_point_share(const WeightMatrix& matrix, Interval channels, std::uint32_t* sums) {
  const std::ptrdiff_t length = std::ptrdiff_t{matrix.runs} * matrix.run_length;
  for (std::ptrdiff_t channel = channels.begin; channel < channels.end; ++channel) {
    const Stored* weights = static_cast<const Stored*>(matrix.values) + channel * matrix.channel_stride;
    auto total = static_cast<std::uint32_t>(-length * matrix.zero_point);
    if (matrix.value_stride == 1) {
      total = std::accumulate(weights, weights + length, total);
    } else {
      for (std::ptrdiff_t index = 0; index < length; ++index) total += weights[index * matrix.value_stride];
    }
    *sums++ -= total * static_cast<std::uint32_t>(matrix.pixel_zero_point);
  }
}

std::uint16_t to_bfloat16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return static_cast<std::uint16_t>(std::isnan(value) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

Gemm gemm_for(Operand operand, const KernelTable& kernels) {
  if (operand == Operand::kFloat) return kernels.gemm_float;
  if (operand == Operand::kBFloat16) return kernels.gemm_bfloat16;
  if (operand == Operand::kInt8) return kernels.gemm_int8;
  return operand == Operand::kInt16 ? kernels.gemm_int16 : kernels.gemm_int16_by_int8;
}

}  // namespace

WeightMatrix WeightMatrix::only(Interval some) const {
  WeightMatrix part = *this;
  part.channels = some.size();
  part.values = static_cast<const std::byte*>(values) + element_size(type) * some.begin * channel_stride;
  if (bias != nullptr) part.bias += std::ptrdiff_t{4} * some.begin;
  return part;
}

Panels::Panels(const WeightMatrix& matrix, Operand packed_for, const KernelTable& kernels, int vectors)
    : operand(packed_for),
      gemm(gemm_for(operand, kernels)),
      movers(&kernels),
      lanes(kernels.lanes),
      width(lanes * (vectors > 0 ? vectors : kernels.panel_vectors)),
      runs(matrix.runs),
      run_groups(round_up(divide_up(matrix.run_length, 4 / pixel_element_bytes(operand)), gemm.group_multiple)) {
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
    // From a start of -0, adding a product of 0 and skipping it would give different zeros.
    if (operand == Operand::kFloat) {
      for (float& start : std::span(reinterpret_cast<float*>(target + panel.start), panel.channels.size()))
        start += 0.0F;
    }
    const auto pack_as = [&]<class Stored, class Pixel>(Stored, Pixel, const auto& convert) {
      const auto* values = static_cast<const Stored*>(matrix.values);
      std::byte* rows = target + panel.weights;
      if (gemm.groups_together == 1)
        return pack_weights<4 / sizeof(Pixel)>(values, convert, matrix, panel.channels, row_lanes, run_groups, rows);
      pack_weights<8 / sizeof(Pixel)>(values, convert, matrix, panel.channels, row_lanes, run_groups / 2, rows);
    };
    // Where the stored bytes already are the groups, a panel is their transpose.
    const auto keep_bytes = [&] {
      if (matrix.value_stride != 1 || gemm.groups_together != 1 || matrix.run_length % 4 != 0)
        return pack_as(std::int8_t{}, std::int8_t{}, [](std::int8_t value) { return value; });
      const auto* values = static_cast<const std::byte*>(matrix.only(panel.channels).values);
      for (std::size_t run = 0; run < static_cast<std::size_t>(runs); ++run) {
        movers->transpose_words({values + run * matrix.run_length, matrix.channel_stride},
                                {target + panel.weights + run * panel.run_bytes, std::ptrdiff_t{4} * row_lanes},
                                {panel.channels.size(), matrix.run_length / 4});
      }
    };
    if (operand == Operand::kFloat && std::min(matrix.channel_stride, matrix.value_stride) == 1) {
      const FloatMatrix floats{static_cast<const std::byte*>(matrix.values), matrix.channel_stride,
                               matrix.value_stride};
      for (int run = 0; run < runs; ++run) {
        floats.copy_across(panel.channels, {run * matrix.run_length, (run + 1) * matrix.run_length},
                           {target + panel.weights + run * panel.run_bytes, std::ptrdiff_t{4} * row_lanes}, *movers,
                           lanes);
      }
    } else if (operand == Operand::kFloat) {
      pack_as(0.0F, 0.0F, [](float value) { return value; });
    } else if (operand == Operand::kBFloat16) {
      pack_as(0.0F, std::uint16_t{}, [](float value) { return to_bfloat16(value); });
    } else {
      const auto centred = [zero = matrix.zero_point - matrix.byte_shift]<class Packed>(Packed) {
        return [zero](int value) { return static_cast<Packed>(value - zero); };
      };
      visit_type<std::int8_t, std::uint8_t>(matrix.type, [&](auto stored) {
        if (operand == Operand::kInt16) return pack_as(stored, std::int16_t{}, centred(std::int16_t{}));
        if (operand == Operand::kInt16ByInt8) return pack_as(stored, std::int16_t{}, centred(std::int8_t{}));
        matrix.zero_point == matrix.byte_shift ? keep_bytes() : pack_as(stored, std::uint8_t{}, centred(std::int8_t{}));
        if (matrix.pixel_zero_point != 0)
          subtract_zero_point_share<decltype(stored)>(matrix, panel.channels,
                                                      reinterpret_cast<std::uint32_t*>(target + panel.start));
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
