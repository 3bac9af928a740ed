#include "ops/layout/view.h"

#include <algorithm>

#include "ops/layout/indices.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"

namespace hone {
namespace {

std::optional<ViewOf> part_view(const NodeView& node, TensorId output, int data, std::int64_t axis) {
  // Each part is found by walking those before it.
  constexpr int kMostParts = 64;
  if (node.output_count() > kMostParts) return std::nullopt;
  const Shape& shape = node.input(data).shape;
  const AroundAxis around(shape, resolve_axis(axis, rank_of(shape)));
  View view{{}, {{around.size * around.inner, 1}}};
  for (const TensorId part : node.node().outputs) {
    view.sizes = {to_size(around.outer), to_size(node.graph().tensors[part].elements() / around.outer)};
    if (part == output) break;
    view.from.offset += view.sizes[1];
  }
  return ViewOf{node.input_id(data), view};
}

/// Takes an innermost axis of `size` off the view, and returns its stride.
std::optional<std::int64_t> peel(View& view, int size) {
  if (size == 1) return 1;
  if (view.sizes.empty() || view.sizes.back() % size != 0) return std::nullopt;
  const std::int64_t stride = view.from.strides.back();
  view.sizes.back() /= size;
  view.from.strides.back() *= size;
  view = view.merged();
  return stride;
}

std::vector<std::int64_t> offsets_of(const View& view) {
  std::vector<std::int64_t> offsets;
  StridedWalk<1>(view.sizes, {view.from.strides}).for_each([&](const auto& at) {
    offsets.push_back(view.from.offset + at[0]);
  });
  return offsets;
}

}  // namespace

bool View::is_prefix() const {
  std::int64_t dense = 1;
  for (int axis = rank_of(sizes) - 1; axis >= 0; dense *= sizes[axis--]) {
    if (sizes[axis] != 1 && from.strides[axis] != dense) return false;
  }
  return from.offset == 0;
}

View View::merged() const {
  View result{{}, {{}, from.offset}};
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) continue;
    if (!result.sizes.empty() && result.from.strides.back() == from.strides[axis] * sizes[axis]) {
      result.sizes.back() *= sizes[axis];
      result.from.strides.back() = from.strides[axis];
    } else {
      result.sizes.push_back(sizes[axis]);
      result.from.strides.push_back(from.strides[axis]);
    }
  }
  return result;
}

// An index into the middle tensor is a number whose digits are the positions along the inner sizes. Each outer size
// is cut into pieces that move one digit each, and the result holds if no digit can overflow into the next.
std::optional<View> View::through(const View& inner) const {
  const View outer = merged();
  const View digits = inner.merged();
  const Strides units = dense_strides(digits.sizes);
  View result{{}, {{}, digits.from.offset}};
  std::vector<std::int64_t> highest(units.size());
  for (std::size_t digit = 0; digit < units.size(); ++digit) {
    highest[digit] = outer.from.offset / units[digit] % digits.sizes[digit];
    result.from.offset += highest[digit] * digits.from.strides[digit];
  }
  for (int axis = rank_of(outer.sizes) - 1; axis >= 0; --axis) {
    std::int64_t stride = outer.from.strides[axis];
    if (stride < 0) return std::nullopt;
    for (std::int32_t size = outer.sizes[axis]; size > 1;) {
      std::int32_t piece = size;
      std::int64_t piece_stride = 0;
      if (stride > 0) {
        const auto digit =
            std::ranges::find_if(units, [&](std::int64_t unit) { return unit <= stride; }) - units.begin();
        const std::int64_t step = stride / units[digit];
        if ((size - 1) * step >= digits.sizes[digit]) piece = static_cast<std::int32_t>(digits.sizes[digit] / step);
        if (stride % units[digit] != 0 || piece < 2 || size % piece != 0) return std::nullopt;
        highest[digit] += (piece - 1) * step;
        if (highest[digit] >= digits.sizes[digit]) return std::nullopt;
        piece_stride = step * digits.from.strides[digit];
      }
      result.sizes.insert(result.sizes.begin(), piece);
      result.from.strides.insert(result.from.strides.begin(), piece_stride);
      size /= piece;
      stride *= piece;
    }
  }
  result = result.merged();
  return rank_of(result.sizes) <= kMaxRank ? std::optional(result) : std::nullopt;
}

std::optional<Matrices> Matrices::of(const View& view, int rows, int columns) {
  View rest = view.merged();
  const std::optional<std::int64_t> column_stride = peel(rest, columns);
  const std::optional<std::int64_t> row_stride = peel(rest, rows);
  if (!column_stride || !row_stride) return std::nullopt;
  return Matrices{offsets_of(rest), *row_stride, *column_stride};
}

Matrices Matrices::select(std::span<const std::int64_t> positions) const {
  Matrices result{{}, row_stride, column_stride};
  for (const std::int64_t position : positions) result.starts.push_back(starts[position]);
  return result;
}

std::vector<std::int64_t> broadcast_positions(const Shape& shape, const Shape& batch) {
  return offsets_of({batch, {broadcast_strides(shape, rank_of(batch))}});
}

std::optional<ViewOf> output_view(const NodeView& node, TensorId output) {
  const Tensor& result = node.graph().tensors[output];
  if (result.elements() == 0 || node.input_count() == 0) return std::nullopt;
  const TensorId first = node.input_id(0);
  if (const auto* merged = node.node().annotations.find<View>()) return ViewOf{first, *merged};
  const bool packs_one = node.op() == Op::PACK && node.input_count() == 1 && !result.is_quantized();
  if (has_trait(node, kReshape) || packs_one) return ViewOf{first, View::dense(result.shape)};
  switch (node.op()) {
    case Op::TRANSPOSE:
      return ViewOf{first, transpose_view(node)};
    case Op::SLICE:
    case Op::STRIDED_SLICE:
      return ViewOf{first, slice_view(node)};
    case Op::BROADCAST_TO:
      return ViewOf{first, {result.shape, {broadcast_strides(node.input(0).shape, rank_of(result.shape))}}};
    case Op::SPLIT:
      return part_view(node, output, 1, node.constant_ints(0)[0]);
    case Op::SPLIT_V:
      return part_view(node, output, 0, node.constant_ints(2)[0]);
    case Op::UNPACK:
      return part_view(node, output, 0, node.option(opt::axis));
    default:
      return std::nullopt;
  }
}

}  // namespace hone
