#include "tools/data/class_scores.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace hone::tools {

std::vector<std::size_t> top_of(std::span<const double> row, std::size_t count) {
  std::vector<std::size_t> order(row.size());
  std::iota(order.begin(), order.end(), 0);
  const auto key = [&](std::size_t index) { return std::pair(std::isnan(row[index]) ? HUGE_VAL : -row[index], index); };
  count = std::min(count, row.size());
  std::ranges::partial_sort(order, order.begin() + static_cast<std::ptrdiff_t>(count), {}, key);
  order.resize(count);
  return order;
}

bool looks_like_scores(const Tensor& output) {
  const std::size_t classes = class_count(output.shape);
  const std::size_t rows = output.shape.size() == 2 ? output.shape[0] : 1;
  const bool is_row = output.shape.size() != 2 || output.shape[1] > 1;
  return (is_float(output.type) || output.is_quantized()) && classes > 1 && is_row &&
         std::cmp_equal(output.elements(), rows * classes);
}

}  // namespace hone::tools
