// Layers that move elements without reading them. The rows of their bands are the output's outermost axis.

#include <algorithm>

#include "backends/cpu/layers/layers.h"
#include "ops/layout/movement.h"
#include "ops/layout/view.h"

namespace hone::cpu {
namespace {

/// What is written in one go stays in the first cache, for the next pass over it.
constexpr std::int64_t kMoveChunkBytes = 16 << 10;
/// A transpose reads whole cache lines if it takes this many rows at once.
constexpr int kTransposedRows = 64;

/// A copy of a block into the output. The target's strides count pixels, but for the last `channel_axes` axes.
struct Move {
  /// `rows` are the block's own, and `target` is where the first of them starts.
  void operator()(Interval rows, const std::byte* source, Target target) const {
    std::array<CopyAxis, kMaxRank> actual;
    for (int axis = 0; axis < count; ++axis) {
      actual[axis] = axes[axis];
      actual[axis].to *= axis < count - channel_axes ? target.stride : element_bytes;
    }
    actual[0].size = rows.size();
    copy_block(std::span(actual).first(count), element_bytes, source + rows.begin * axes[0].from, target.data);
  }

  std::array<CopyAxis, kMaxRank> axes{};
  int count = 0;
  int channel_axes = 0;
  int element_bytes = 0;
};

/// A block of `sizes`, the first for rows, in an output of `whole`.
Move make_move(const Shape& sizes, const Strides& from, const Shape& whole, int channel_axes, int element_bytes) {
  Move move{.count = rank_of(sizes), .channel_axes = channel_axes, .element_bytes = element_bytes};
  const int pixel_axes = move.count - channel_axes;
  for (int axis = 0; axis < move.count; ++axis) {
    move.axes[axis] = {sizes[axis], from[axis] * element_bytes,
                       element_count(whole, axis + 1, axis < pixel_axes ? pixel_axes : move.count)};
  }
  return move;
}

Frame frame_of(const Shape& whole, int channel_axes, int element_bytes) {
  const int pixel_axes = rank_of(whole) - channel_axes;
  return {1, whole[0], static_cast<int>(element_count(whole, 1, pixel_axes)),
          static_cast<int>(element_count(whole, pixel_axes, rank_of(whole))), element_bytes};
}

/// `write(rows, band)` fills some rows, at least `least_rows` at once.
template <class Write>
Layer move_layer(const char* name, const Tensor& source, const Frame& output, int least_rows, const Write& write) {
  const int chunk =
      std::max(static_cast<int>(divide_up<std::int64_t>(kMoveChunkBytes, output.row_bytes())), least_rows);
  return {.kernel = name,
          .input = {1, 1, 1, static_cast<int>(source.elements()), output.element_bytes},
          .output = output,
          .takes_strided_output = true,
          .cost = output.row_bytes() * output.height / 8,
          .run = [=](const Band& band) {
            for (int y = band.rows.begin; y < band.rows.end; y += std::min(chunk, band.rows.end - y)) {
              const Interval rows{y, y + std::min(chunk, band.rows.end - y)};
              write(rows, band);
              band.finish(output, rows);
            }
          }};
}

/// Cuts the view's sizes so that the innermost ones span `channels`, and counts those; 0 if no cut does.
int split_off_channels(View& view, int channels) {
  for (int axis = rank_of(view.sizes) - 1; axis >= 0; channels /= view.sizes[axis--]) {
    const int size = view.sizes[axis];
    if (size % channels == 0) {
      const int count = rank_of(view.sizes) - axis;
      view.sizes[axis] = channels;
      view.sizes.insert(view.sizes.begin() + axis, size / channels);
      view.from.strides.insert(view.from.strides.begin() + axis, view.from.strides[axis] * channels);
      return count;
    }
    if (channels % size != 0) break;
  }
  return 0;
}

}  // namespace

std::optional<Layer> view_layer(const Tensor& source, const View& whole, const Tensor& result) {
  if (result.shape.empty()) return std::nullopt;
  View view = whole.merged();
  const int channel_axes = split_off_channels(view, result.shape.back());
  if (channel_axes == 0 || rank_of(view.sizes) > kMaxRank) return std::nullopt;

  const auto bytes = static_cast<int>(element_size(result.type));
  const Frame output = frame_of(view.sizes, channel_axes, bytes);
  return move_layer("move", source, output, view.from.strides[0] == 1 ? kTransposedRows : 1,
                    [move = make_move(view.sizes, view.from.strides, view.sizes, channel_axes, bytes), output,
                     offset = view.from.offset * bytes](Interval rows, const Band& band) {
                      move(rows, band.input.data + offset, band.target(output, rows.begin, 0));
                    });
}

std::optional<Layer> pad_layer(const NodeView& node, const Toolkit& /*toolkit*/) {
  const Tensor& result = node.output();
  if (result.shape.size() < 2 || (node.has_input(2) && !node.input(2).is_constant())) return std::nullopt;
  Shape sizes = node.input(0).shape;
  Shape whole = result.shape;
  std::vector<std::int64_t> cells = node.constant_ints(1);
  while (whole.size() > 2 && whole[0] == 1) {
    sizes.erase(sizes.begin());
    whole.erase(whole.begin());
    cells.erase(cells.begin(), cells.begin() + 2);
  }
  const auto bytes = static_cast<int>(element_size(result.type));
  const Frame output = frame_of(whole, 1, bytes);
  const Move copy = make_move(sizes, dense_strides(sizes), whole, 1, bytes);
  std::int64_t first_pixel = 0;
  for (int axis = 1; axis < rank_of(whole) - 1; ++axis)
    first_pixel += cells[2 * static_cast<std::size_t>(axis)] * copy.axes[axis].to;

  const Tensor one{.type = result.type, .quantization = result.quantization};
  alignas(std::uint64_t) std::array<std::byte, sizeof(std::uint64_t)> filler{};
  Fill{one}(node.has_input(2) ? node.input(2).data.data() : nullptr, filler.data());
  const Interval inside{static_cast<int>(cells[0]), static_cast<int>(cells[0]) + sizes[0]};
  return move_layer("pad", node.input(0), output, 1,
                    [=, fill = make_move(whole, Strides(whole.size()), whole, 1, bytes),
                     channel = static_cast<int>(cells.end()[-2])](Interval rows, const Band& band) {
                      fill(rows, filler.data(), band.target(output, rows.begin, 0));
                      const Interval part{std::max(rows.begin, inside.begin), std::min(rows.end, inside.end)};
                      if (part.size() <= 0) return;
                      const Target target = band.target(output, part.begin, channel);
                      copy({part.begin - inside.begin, part.end - inside.begin}, band.input.data,
                           {target.data + first_pixel * target.stride, target.stride});
                    });
}

}  // namespace hone::cpu
