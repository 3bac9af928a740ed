#include "backends/cpu/depthwise_weights.h"

#include <algorithm>

namespace hone::cpu {

const float* pack_depthwise(const LinearLayer& linear, int width, const Toolkit& toolkit) {
  const WeightMatrix matrix = linear.weights(1);
  const std::int64_t rows = linear.taps() + (linear.quantization ? 0 : 1);
  const auto fill = [&]<class T>(T, float* row) {
    for (int first = 0; first < matrix.channels; first += width) {
      const int count = std::min(width, matrix.channels - first);
      if (!linear.quantization) {
        if (matrix.bias != nullptr) std::copy_n(reinterpret_cast<const float*>(matrix.bias) + first, count, row);
        row += width;
      }
      const T* tap = static_cast<const T*>(matrix.values) + first;
      for (int left = linear.taps(); left > 0; --left, tap += matrix.channels, row += width) {
        for (int lane = 0; lane < count; ++lane)
          row[lane] = static_cast<float>(tap[lane]) - static_cast<float>(matrix.zero_point);
      }
    }
  };
  const std::size_t size = round_up(matrix.channels, width) * rows * sizeof(float);
  return reinterpret_cast<const float*>(toolkit.pack(linear.node, "depthwise", size, [&](std::byte* target) {
    visit_type<float, std::int8_t, std::uint8_t>(matrix.type,
                                                 [&](auto type) { fill(type, reinterpret_cast<float*>(target)); });
  }));
}

}  // namespace hone::cpu
