#include "backends/cpu/matmul/dense_product.h"

#include <algorithm>
#include <array>

namespace hone::cpu {

void DenseProduct::pack(const void* values, std::byte* packed) const {
  // Of floats, packing leaves only the starting sums unwritten.
  const bool is_filled = panels_.operand == Operand::kFloat && panels_.run_groups == matrix_.run_length;
  for (const Panel& panel : panels_.list)
    std::fill_n(packed + panel.start, is_filled ? panel.weights - panel.start : panel.bytes, std::byte{0});
  panels_.pack(matrix_.with(values), packed);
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
