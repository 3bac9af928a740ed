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

Quads pack_quads(const LinearLayer& linear, std::span<const std::int16_t> weights, const Toolkit& toolkit) {
  const WindowAxis& y = linear.window.y;
  const WindowAxis& x = linear.window.x;
  // With fewer outputs in a row or a column of those that go together, most of the kernel's work would be idle.
  const bool suits = (x.taps == 3 || x.taps == 5) && y.taps == x.taps && y.stride == x.stride &&
                     (x.stride == 1 || (x.stride == 2 && x.dilation == 1 && y.dilation == 1)) &&
                     y.output / 2 >= y.dilation && x.output / 2 >= x.dilation;
  const auto fit = [&](int bytes) {
    return std::ranges::all_of(weights,
                               [=](int weight) { return weight >= bytes * INT8_MIN && weight <= bytes * INT8_MAX; });
  };
  if (toolkit.kernels.depthwise_quads == nullptr || !suits || !fit(2)) return {};
  const bool has_excess = !fit(1);
  const int channels = linear.output.channels;
  const std::ptrdiff_t quads = quads_in_block(x.taps);
  const std::ptrdiff_t words = round_up(channels, kByteBlock) * quads;
  const auto fill = [&](const std::byte* /*values*/, std::byte* target) {
    const std::int16_t* weight = weights.data();
    for (int tap = 0; tap < linear.taps(); ++tap) {
      const int column = tap % x.taps;
      const std::ptrdiff_t quad = 1 + tap / x.taps * (x.taps / 4 + 1) + column / 4;
      const int age = column == 4 ? 0 : std::min(x.taps, 4) - 1 - column;
      for (std::ptrdiff_t channel = 0; channel < channels; ++channel, ++weight) {
        auto* block = reinterpret_cast<std::uint32_t*>(target) + channel / kByteBlock * kByteBlock * quads;
        std::uint32_t* lane = block + channel % kByteBlock;
        const int byte = std::clamp<int>(*weight, INT8_MIN, INT8_MAX);
        // The inputs are unsigned, and so 128 higher.
        lane[0] -= 128 * *weight;
        lane[quad * kByteBlock] |= (byte & 0xFFU) << (8 * age);
        if (byte == *weight) continue;
        block[words] = 1;
        lane[words + quad * kByteBlock] |= ((*weight - byte) & 0xFFU) << (8 * age);
      }
    }
  };
  const auto* packed = reinterpret_cast<const std::int32_t*>(
      toolkit.pack(linear.node, "quads", 0, sizeof(std::int32_t) * words * (has_excess ? 2 : 1), fill));
  return {packed, has_excess ? packed + words : nullptr};
}

}  // namespace hone::cpu
