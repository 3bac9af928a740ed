// Dense float algebra on Hone's own products. The number of threads changes no bit.
#pragma once

#include <cstddef>
#include <vector>

#include "ops/layout/window.h"
#include "runtime/thread_pool.h"

namespace hone::language {

struct MatrixView {
  float* row(std::ptrdiff_t index) const { return data + index * row_stride; }
  float& at(std::ptrdiff_t line, std::ptrdiff_t column) const { return row(line)[column * column_stride]; }
  MatrixView transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  MatrixView part(Interval own_rows, Interval own_columns) const {
    return {row(own_rows.begin) + own_columns.begin * column_stride, own_rows.size(), own_columns.size(), row_stride,
            column_stride};
  }
  MatrixView part(Interval own_rows) const { return part(own_rows, {0, columns}); }

  float* data = nullptr;
  int rows = 0;
  int columns = 0;
  std::ptrdiff_t row_stride = 0;
  std::ptrdiff_t column_stride = 1;
};

/// It starts as zeros, or as a dense copy.
class Matrix : public MatrixView {
 public:
  Matrix(int row_count, int column_count);
  explicit Matrix(const MatrixView& source);
  Matrix(Matrix&&) = default;
  Matrix& operator=(Matrix&&) = default;
  Matrix(const Matrix&) = delete;
  Matrix& operator=(const Matrix&) = delete;
  ~Matrix() = default;

 private:
  std::vector<float> values_;
};

/// Where an algorithm goes row by row, so many are done before their effect on the rest is one product.
inline constexpr int kPanelRows = 64;

enum class Triangle { kWhole, kUpper };

/// sums += factor * left * right. Of a triangle, some sums beside it are changed too. The rows of `sums` are dense.
void add_product(ThreadPool& pool, const MatrixView& sums, float factor, const MatrixView& left,
                 const MatrixView& right, Triangle wanted = Triangle::kWhole);

/// to += factor * from
void add_scaled(float* __restrict to, float factor, const float* __restrict from, int count);

/// Turns the upper triangle of a positive definite matrix into U, with U' U equal to it.
void factorize(ThreadPool& pool, const MatrixView& matrix);

/// Turns B into the X of U' X = B.
void solve_transposed(ThreadPool& pool, const MatrixView& upper, const MatrixView& right);

}  // namespace hone::language
