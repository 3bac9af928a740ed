#include "backends/cpu/matmul/dense_product.h"

#include <algorithm>
#include <array>

#include "ops/layout/block_copy.h"

namespace hone::cpu {

void DenseProduct::pack(const void* values, std::byte* packed) const {
  WeightMatrix matrix = matrix_;
  matrix.values = values;
  if (panels_.operand != Operand::kFloat || panels_.run_groups != matrix.run_length ||
      panels_.gemm.groups_together != 1) {
    std::fill_n(packed, panels_.bytes, std::byte{0});
    return panels_.pack(matrix, packed);
  }
  // A panel of floats is a plain matrix, which is copied or transposed in vectors.
  for (const Panel& panel : panels_.list) {
    const std::int64_t row_bytes = std::int64_t{4} * round_up(panel.channels.size(), panels_.lanes);
    const bool is_full = panel.channels.size() % panels_.lanes == 0;
    std::fill_n(packed + panel.start, is_full ? panel.weights - panel.start : panel.bytes, std::byte{0});
    const std::int64_t channel_bytes = std::int64_t{4} * matrix.channel_stride;
    copy_matrix({matrix.run_length, std::int64_t{4} * matrix.value_stride, row_bytes},
                {panel.channels.size(), channel_bytes, 4}, 4,
                static_cast<const std::byte*>(values) + panel.channels.begin * channel_bytes, packed + panel.weights);
  }
}

void DenseProduct::multiply(const std::byte* packed, Source rows, int count, Target output) const {
  constexpr int kMostRows = 96;
  std::array<const std::byte*, kMostRows> pixels;
  const std::ptrdiff_t offset = 0;
  for (int first = 0; first < count; first += kMostRows) {
    const int size = std::min(kMostRows, count - first);
    for (int row = 0; row < size; ++row) pixels[row] = rows.data + (first + row) * rows.stride;
    for (std::size_t index = 0; index < panels_.list.size(); ++index) {
      const Panel& panel = panels_.list[index];
      GemmCall call = panels_.call(packed, panel, panels_.list[index + 1 < panels_.list.size() ? index + 1 : 0]);
      call.pixels = pixels.data();
      call.pixel_count = size;
      call.run_offsets = &offset;
      call.output = {output.data + first * output.stride + std::ptrdiff_t{4} * panel.channels.begin, output.stride};
      panels_.gemm.run(call);
    }
  }
}

}  // namespace hone::cpu
