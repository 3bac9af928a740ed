// Einstein summation, as transposes around matrix products, from left to right.

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "passes/builder/arithmetic.h"
#include "passes/builder/movement.h"

namespace hone::build {
namespace {

/// A term with a letter for each axis. The axes of an ellipsis have digits, counted from its end.
struct Indexed {
  Term term;
  std::string axes;
};

bool has(std::string_view axes, char axis) { return axes.find(axis) != std::string_view::npos; }

std::string filter(std::string_view axes, const std::function<bool(char)>& keeps) {
  std::string kept;
  std::ranges::copy_if(axes, std::back_inserter(kept), keeps);
  return kept;
}

std::string spell_ellipsis(std::string axes, int rank) {
  const std::size_t at = axes.find("...");
  if (at != std::string::npos) axes.erase(at, 3);
  require(std::ranges::all_of(axes, [](unsigned char axis) { return std::isalpha(axis) != 0; }),
          "its equation has the bad subscripts {}", quote(axes));
  for (char digit = '0'; at != std::string::npos && std::ssize(axes) < rank; ++digit) axes.insert(at, 1, digit);
  require(std::ssize(axes) == rank, "its equation has {} subscripts for rank {}", axes.size(), rank);
  return axes;
}

Ints positions(std::string_view axes, std::string_view wanted) {
  Ints result;
  for (const char axis : wanted) result.push_back(static_cast<std::int64_t>(axes.find(axis)));
  return result;
}

Indexed take_diagonals(Indexed x) {
  for (int first = 0; first < x.term.rank(); ++first) {
    const std::size_t second = x.axes.find(x.axes[first], first + 1);
    if (second == std::string::npos) continue;
    const Term off_diagonal = binary(Op::NOT_EQUAL, indices_along(x.term, first), indices_along(x.term, second));
    x.term = reduce(Op::SUM, select(off_diagonal, 0, x.term), {static_cast<std::int64_t>(second)}, false);
    x.axes.erase(second, 1);
    --first;
  }
  return x;
}

Indexed sum_unneeded(const Indexed& x, std::string_view needed) {
  const std::string summed = filter(x.axes, [&](char axis) { return !has(needed, axis); });
  return {reduce(Op::SUM, x.term, positions(x.axes, summed), false),
          filter(x.axes, [&](char axis) { return has(needed, axis); })};
}

Indexed multiply(const Indexed& a, const Indexed& b, std::string_view needed) {
  const std::string batch = filter(a.axes, [&](char axis) { return has(b.axes, axis) && has(needed, axis); });
  const std::string depth = filter(a.axes, [&](char axis) { return has(b.axes, axis) && !has(needed, axis); });
  const std::string rows = filter(a.axes, [&](char axis) { return !has(b.axes, axis); });
  const std::string columns = filter(b.axes, [&](char axis) { return !has(a.axes, axis); });
  const Term left = transpose(a.term, positions(a.axes, batch + rows + depth));
  const Term right = transpose(b.term, positions(b.axes, batch + depth + columns));
  const auto batches = static_cast<int>(batch.size());
  const auto row_end = static_cast<int>(batches + rows.size());
  const auto depth_end = static_cast<int>(batches + depth.size());
  const Term product = matmul(merge_axes(merge_axes(left, row_end, left.rank()), batches, row_end),
                              merge_axes(merge_axes(right, depth_end, right.rank()), batches, depth_end));
  const Term sizes = concat({shape_vector(product, 0, batches), shape_vector(left, batches, row_end),
                             shape_vector(right, depth_end, right.rank())},
                            0);
  return {reshape(product, sizes), batch + rows + columns};
}

}  // namespace

Term einsum(std::string_view equation, const Terms& operands) {
  const std::string text = filter(equation, [](char letter) { return letter != ' '; });
  const std::size_t arrow = text.find("->");
  std::vector<Indexed> inputs;
  std::string all;
  std::string rest = text.substr(0, arrow) + ",";
  require(std::ranges::count(rest, ',') == std::ssize(operands), "its equation {} is not for {} operands",
          quote(equation), operands.size());
  for (const Term& operand : operands) {
    const std::string axes = spell_ellipsis(rest.substr(0, rest.find(',')), operand.rank());
    rest.erase(0, rest.find(',') + 1);
    all += axes;
    inputs.push_back(take_diagonals({operand, axes}));
  }

  const std::string ellipsis = filter("76543210", [&](char axis) { return has(all, axis); });
  std::string output;
  if (arrow == std::string::npos) {
    output = filter(all, [&](char axis) { return !has(ellipsis, axis) && std::ranges::count(all, axis) == 1; });
    std::ranges::sort(output);
    output = ellipsis + output;
  } else {
    output = text.substr(arrow + 2);
    if (const std::size_t at = output.find("..."); at != std::string::npos) output.replace(at, 3, ellipsis);
    for (const char axis : output) {
      require(has(all, axis) && std::ranges::count(output, axis) == 1, "its equation {} has a bad result",
              quote(equation));
    }
  }

  Indexed result = inputs[0];
  for (std::size_t next = 1; next < inputs.size(); ++next) {
    std::string needed = output;
    for (std::size_t later = next + 1; later < inputs.size(); ++later) needed += inputs[later].axes;
    result = multiply(sum_unneeded(result, needed + inputs[next].axes),
                      sum_unneeded(inputs[next], needed + result.axes), needed);
  }
  result = sum_unneeded(result, output);
  return transpose(result.term, positions(result.axes, output));
}

}  // namespace hone::build
