#include "backends/cpu/panels.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/byte_coding.h"

namespace hone::cpu {
namespace {

Operand choose_operand(const Tensor& weights, const std::optional<LinearQuantization>& quantization,
                       const KernelTable& kernels) {
  if (!quantization) return Operand::kFloat;
  const bool fits = byte_input(weights.type, quantization->weight_zero_point).zero == 0;
  return kernels.gemm_bytes != nullptr && fits ? Operand::kBytes : Operand::kInt16;
}

/// Writes the rows of a panel that follow its starting sums, one channel's run at a time.
template <class Stored, class Packed>
void pack_weights(const Stored* weights, Packed zero_point, const WeightMatrix& matrix, Interval channels,
                  int row_lanes, Packed* rows) {
  constexpr int kGroup = 4 / sizeof(Packed);
  // Short pieces of each channel in turn keep the rows that are being written in the first cache.
  constexpr int kPiece = 64 * kGroup;
  const std::ptrdiff_t row_size = std::ptrdiff_t{row_lanes} * kGroup;
  const std::ptrdiff_t step = matrix.value_stride;
  for (int run = 0; run < matrix.runs; ++run, rows += divide_up(matrix.run_length, kGroup) * row_size) {
    for (int first = 0; first < matrix.run_length; first += kPiece) {
      const int count = std::min(kPiece, matrix.run_length - first);
      for (int lane = 0; lane < channels.size(); ++lane) {
        const Stored* from = weights + std::ptrdiff_t{channels.begin + lane} * matrix.channel_stride +
                             (run * matrix.run_length + first) * step;
        Packed* to = rows + first / kGroup * row_size + lane * kGroup;
        int index = 0;
        for (; index + kGroup <= count; index += kGroup, to += row_size) {
          for (int part = 0; part < kGroup; ++part)
            to[part] = static_cast<Packed>(from[(index + part) * step] - zero_point);
        }
        for (; index < count; ++index) *to++ = static_cast<Packed>(from[index * step] - zero_point);
      }
    }
  }
}

/// Unsigned pixels keep their zero point, so its share is taken out of the starting sums.
void subtract_zero_point_share(std::uint32_t zero, int row_lanes, std::size_t rows, std::byte* panel) {
  auto* sums = reinterpret_cast<std::uint32_t*>(panel);
  const auto* weights = reinterpret_cast<const std::int8_t*>(sums + row_lanes);
  for (std::size_t row = 0; row < rows; ++row) {
    for (int lane = 0; lane < row_lanes; ++lane, weights += 4) {
      sums[lane] -= zero * static_cast<std::uint32_t>(weights[0] + weights[1] + weights[2] + weights[3]);
    }
  }
}

}  // namespace

Panels::Panels(const NodeView& node, const WeightMatrix& matrix, const std::optional<LinearQuantization>& quantization,
               const Toolkit& toolkit)
    : operand(choose_operand(node.input(1), quantization, toolkit.kernels)),
      run_groups(divide_up(matrix.run_length, 4 / operand_bytes(operand))) {
  const int lanes = toolkit.kernels.lanes;
  const int width = lanes * toolkit.kernels.panel_vectors;
  const int per_group = matrix.channels / matrix.groups;
  const std::size_t rows = static_cast<std::size_t>(matrix.runs) * run_groups;
  for (int group = 0; group < matrix.groups; ++group) {
    for (int first = 0; first < per_group; first += width) {
      const Interval channels{group * per_group + first, group * per_group + std::min(first + width, per_group)};
      list.push_back({channels, group, nullptr, (rows + 1) * round_up(channels.size(), lanes) * 4});
      bytes += list.back().bytes;
    }
  }

  const Tensor& weights = node.input(1);
  const auto pack = [&](const Panel& panel, std::byte* target) {
    const int row_lanes = round_up(panel.channels.size(), lanes);
    if (node.has_input(2)) {
      std::copy_n(node.input(2).data.data() + std::ptrdiff_t{panel.channels.begin} * 4, panel.channels.size() * 4,
                  target);
    }
    const auto pack_as = [&]<class Stored, class Packed>(Stored, Packed zero_point) {
      pack_weights(weights.data.as<Stored>().data(), zero_point, matrix, panel.channels, row_lanes,
                   reinterpret_cast<Packed*>(target + std::ptrdiff_t{row_lanes} * 4));
    };
    if (!quantization) return pack_as(0.0F, 0.0F);
    visit_type<std::int8_t, std::uint8_t>(weights.type, [&](auto stored) {
      if (operand == Operand::kInt16)
        return pack_as(stored, static_cast<std::int16_t>(quantization->weight_zero_point));
      pack_as(stored, static_cast<std::int8_t>(quantization->weight_zero_point));
      subtract_zero_point_share(byte_input(weights.type, quantization->input_zero_point).zero + 128, row_lanes, rows,
                                target);
    });
  };
  const std::byte* data = toolkit.weights.get(toolkit.key(node, "panels"), bytes, [&](std::byte* target) {
    for (const Panel& panel : list) pack(panel, std::exchange(target, target + panel.bytes));
  });
  for (Panel& panel : list) panel.data = std::exchange(data, data + panel.bytes);
}

}  // namespace hone::cpu
