#include "quantize/language/matrices.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/instruction_sets.h"
#include "backends/cpu/matmul/dense_product.h"
#include "base/platform/denormals.h"
#include "ops/layout/block_copy.h"

namespace hone::language {

Matrix::Matrix(int row_count, int column_count) : values_(addressable(std::int64_t{row_count} * column_count)) {
  static_cast<MatrixView&>(*this) = {values_.data(), row_count, column_count, column_count};
}

Matrix::Matrix(const MatrixView& source) : Matrix(source.rows, source.columns) {
  if (values_.empty()) return;
  copy_matrix({rows, 4 * source.row_stride, 4 * row_stride}, {columns, 4 * source.column_stride, 4}, 4,
              reinterpret_cast<const std::byte*>(source.data), reinterpret_cast<std::byte*>(data));
}

void add_scaled(float* __restrict to, float factor, const float* __restrict from, int count) {
  for (int at = 0; at < count; ++at) to[at] += factor * from[at];
}

void add_product(ThreadPool& pool, const MatrixView& sums, float factor, const MatrixView& left,
                 const MatrixView& right, Triangle wanted) {
  // A task's part of the right side stays in the second cache.
  constexpr int kColumns = 128;
  constexpr int kDepth = 512;
  constexpr int kRows = 96;
  if (sums.rows == 0 || sums.columns == 0) return;
  const std::optional<Matrix> copy = left.column_stride != 1 ? std::optional<Matrix>(left) : std::nullopt;
  const MatrixView& dense = copy ? *copy : left;
  pool.run(divide_up(sums.columns, kColumns), [&](int task, int /*thread*/) {
    const DenormalScope mode;
    flush_denormals(true);
    const int column = task * kColumns;
    const int width = std::min(kColumns, sums.columns - column);
    const int height = wanted == Triangle::kUpper ? column + width : sums.rows;
    const Matrix results(kRows, kColumns);
    for (int start = 0; start < dense.columns; start += kDepth) {
      const cpu::DenseProduct product({width, 1, 1, std::min(kDepth, dense.columns - start),
                                       static_cast<int>(right.column_stride), static_cast<int>(right.row_stride)},
                                      cpu::Operand::kFloat, cpu::best_kernels());
      thread_local std::vector<std::byte> room;
      room.resize(product.packed_bytes() + kBufferAlignment);
      std::byte* packed = room.data() + -reinterpret_cast<std::uintptr_t>(room.data()) % kBufferAlignment;
      product.pack(&right.at(start, column), packed);
      for (int row = 0; row < height; row += kRows) {
        const int count = std::min(kRows, height - row);
        product.multiply(packed, {reinterpret_cast<const std::byte*>(dense.row(row) + start), 4 * dense.row_stride},
                         count, {reinterpret_cast<std::byte*>(results.data), 4 * results.row_stride});
        for (int line = 0; line < count; ++line)
          add_scaled(sums.row(row + line) + column, factor, results.row(line), width);
      }
    }
  });
}

void factorize(ThreadPool& pool, const MatrixView& matrix) {
  const int size = matrix.rows;
  std::vector<float> least(size);
  // Rounding must not make a pivot negative.
  for (int row = 0; row < size; ++row) least[row] = matrix.at(row, row) * 1e-5F;
  for (int first = 0; first < size; first += kPanelRows) {
    const Interval panel{first, std::min(first + kPanelRows, size)};
    for (int row = first; row < panel.end; ++row) {
      float* own = matrix.row(row);
      own[row] = std::max(own[row], least[row]);
      const float factor = 1 / std::sqrt(own[row]);
      for (int column = row; column < size; ++column) own[column] *= factor;
      for (int later = row + 1; later < panel.end; ++later)
        add_scaled(matrix.row(later) + later, -own[later], own + later, size - later);
    }
    const Interval rest{panel.end, size};
    if (rest.size() == 0) break;
    add_product(pool, matrix.part(rest, rest), -1, matrix.part(panel, rest).transposed(), matrix.part(panel, rest),
                Triangle::kUpper);
  }
}

void solve_transposed(ThreadPool& pool, const MatrixView& upper, const MatrixView& right) {
  for (int first = 0; first < upper.rows; first += kPanelRows) {
    const Interval panel{first, std::min(first + kPanelRows, upper.rows)};
    add_product(pool, right.part(panel), -1, upper.part({0, first}, panel).transposed(), right.part({0, first}));
    for (int row = first; row < panel.end; ++row) {
      for (int earlier = first; earlier < row; ++earlier)
        add_scaled(right.row(row), -upper.at(earlier, row), right.row(earlier), right.columns);
      const float factor = 1 / upper.at(row, row);
      for (int column = 0; column < right.columns; ++column) right.row(row)[column] *= factor;
    }
  }
}

}  // namespace hone::language
