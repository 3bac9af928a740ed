#include "backends/cpu/conv/depthwise_weights.h"

#include <algorithm>

namespace hone::cpu {

const float* pack_depthwise(const LinearLayer& linear, int width, const Toolkit& toolkit) {
  const WeightMatrix matrix = linear.weights(1);
  const std::int64_t rows = linear.taps() + (linear.quantization ? 0 : 1);
  const auto fill = [&]<class T>(const T* values, float* row) {
    for (int first = 0; first < matrix.channels; first += width) {
      const int count = std::min(width, matrix.channels - first);
      if (!linear.quantization) {
        if (matrix.bias != nullptr) std::copy_n(reinterpret_cast<const float*>(matrix.bias) + first, count, row);
        row += width;
      }
      const T* tap = values + first;
      for (int left = linear.taps(); left > 0; --left, tap += matrix.channels, row += width) {
        for (int lane = 0; lane < count; ++lane)
          row[lane] = static_cast<float>(tap[lane]) - static_cast<float>(matrix.zero_point);
      }
    }
  };
  const std::size_t size = round_up(matrix.channels, width) * rows * sizeof(float);
  return reinterpret_cast<const float*>(
      toolkit.pack(linear.node, "depthwise", 0, size, [&](const std::byte* values, std::byte* target) {
        visit_type<float, std::int8_t, std::uint8_t>(matrix.type, [&]<class T>(T) {
          fill(reinterpret_cast<const T*>(values), reinterpret_cast<float*>(target));
        });
      }));
}

std::vector<std::int16_t> centred_weights(const LinearLayer& linear) {
  const Tensor& weights = linear.node.input(1);
  return visit_type<std::int8_t, std::uint8_t>(weights.type, [&]<class T>(T) {
    std::vector<std::int16_t> centred(weights.data.as<T>().begin(), weights.data.as<T>().end());
    for (std::int16_t& weight : centred)
      weight = static_cast<std::int16_t>(weight - linear.quantization->weight_zero_point);
    return centred;
  });
}

const std::int32_t* pack_quads(const LinearLayer& linear, std::span<const std::int16_t> weights,
                               const Toolkit& toolkit) {
  const auto& [y, x] = linear.window;
  const bool suits = (x.taps == 3 || x.taps == 5) && y.taps == x.taps && x.stride <= 2 && y.stride == x.stride &&
                     x.dilation == 1 && y.dilation == 1 && y.output > 1 && x.output > 1;
  if (toolkit.kernels.depthwise_quads == nullptr || !suits ||
      !std::ranges::all_of(weights, [](std::int16_t weight) { return std::in_range<std::int8_t>(weight); }))
    return nullptr;
  const int channels = linear.output.channels;
  const int in_row = x.taps / 4 + 1;
  const int quads = quads_in_block(x.taps);
  const std::size_t size = sizeof(std::int32_t) * round_up(channels, kByteBlock) * quads;
  return reinterpret_cast<const std::int32_t*>(
      toolkit.pack(linear.node, "quads", 0, size, [&](const std::byte* /*values*/, std::byte* target) {
        const std::int16_t* weight = weights.data();
        for (int row = 0; row < y.taps; ++row) {
          for (int tap = 0; tap < x.taps; ++tap) {
            const int quad = 1 + row * in_row + tap / 4;
            const int age = tap == 4 ? 0 : std::min(x.taps, 4) - 1 - tap;
            for (std::ptrdiff_t channel = 0; channel < channels; ++channel, ++weight) {
              auto* lane = reinterpret_cast<std::uint32_t*>(target) + channel / kByteBlock * kByteBlock * quads +
                           channel % kByteBlock;
              // The inputs are unsigned, and so 128 higher.
              lane[0] -= 128 * *weight;
              lane[std::ptrdiff_t{quad} * kByteBlock] |= (*weight & 0xFFU) << (8 * age);
            }
          }
        }
      }));
}

}  // namespace hone::cpu
