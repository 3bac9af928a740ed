// An image is one head. A panel of its queries goes past the keys and values a block at a time, so that the scores
// never leave the first cache.

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/cpu/attention/attention_mask.h"
#include "backends/cpu/attention/int16_head.h"
#include "backends/cpu/layers/layers.h"
#include "ops/layout/block_copy.h"

namespace hone::cpu {
namespace {

/// Whole tiles of every instruction set.
constexpr int kBlockKeys = 96;

class Heads {
 public:
  Heads(Attention layer, bool in_int16, const KernelTable& kernels)
      : kernels_(kernels),
        layer_(std::move(layer)),
        panels_(divide_up(divide_up(layer_.queries, kernels.lanes), kernels.panel_vectors)) {
    const int lanes = kernels.lanes * kernels.panel_vectors;
    const auto floats = [&](std::int64_t lines, std::int64_t length) { return scratch_.add(4 * lines * length); };
    queries_at_ = floats(layer_.depth, lanes);
    scores_at_ = floats(std::min(kBlockKeys, layer_.keys), lanes);
    sums_at_ = floats(layer_.value_depth + 2, lanes);
    rows_at_ = floats(lanes, round_up(std::max(layer_.depth, layer_.value_depth), kernels.lanes));
    mask_at_ = floats(1, mask_floats(layer_, lanes));
    keys_at_ = floats(panels_ > 1 || in_int16 ? layer_.keys : 0, layer_.depth);
    values_at_ = floats(panels_ > 1 || in_int16 ? layer_.keys : 0, layer_.value_depth);
    if (in_int16) int16_.emplace(layer_, kernels, scratch_);
  }

  static Layer as_layer(const std::shared_ptr<const Heads>& self) {
    const Attention& layer = self->layer_;
    const auto heads = static_cast<int>(layer.result.starts.size());
    const int lanes = self->kernels_.lanes;
    return {.kernel = self->int16_ ? "int16-attention" : "attention",
            .input = {1, 1, 1, 0, 4},
            .output = {heads, layer.queries, 1, layer.value_depth, 4},
            .row_step = lanes,
            .cost = std::int64_t{heads} * divide_up(layer.queries, lanes) * layer.keys *
                    (layer.depth + layer.value_depth + 16),
            .scratch_bytes = self->scratch_.size(),
            .run = [self](const Band& band) { self->run(band); }};
  }

 private:
  static float* floats_at(const Band& band, std::size_t offset) {
    return reinterpret_cast<float*>(band.scratch + offset);
  }

  static HeadRows rows_of(const Band& band, int input, const Matrices& matrices) {
    return {band.operands.in<float>(input) + matrices.starts[band.image],
            static_cast<std::ptrdiff_t>(matrices.row_stride), static_cast<std::ptrdiff_t>(matrices.column_stride)};
  }

  HeadRows copy_of(HeadRows rows, Extent extent, float* room) const {
    const Source source{reinterpret_cast<const std::byte*>(rows.data), 4 * rows.row};
    const Target target{reinterpret_cast<std::byte*>(room), std::ptrdiff_t{4} * extent.width};
    if (rows.channel == 1) {
      kernels_.flip_bytes(source, target, {extent.lines, 4 * extent.width}, 0);
    } else {
      copy_matrix({extent.lines, source.stride, target.stride}, {extent.width, 4 * rows.channel, 4}, 4, source.data,
                  target.data);
    }
    return {room, extent.width, 1};
  }

  /// A head's rows lie between those of the others, on few sets of the caches. Those that are read again are copied.
  HeadRows dense_rows(HeadRows rows, int depth, float* room) const {
    return panels_ == 1 || (rows.row == depth && rows.channel == 1) ? rows : copy_of(rows, {layer_.keys, depth}, room);
  }

  HeadRows with_dense_channels(HeadRows rows, Extent extent, float* room) const {
    return rows.channel == 1 ? rows : copy_of(rows, extent, room);
  }

  /// Panels are of nearly equal width and do not depend on the bands. Each belongs to the band in which it starts.
  void run(const Band& band) const {
    HeadRows keys = rows_of(band, 1, layer_.key);
    HeadRows values = rows_of(band, 2, layer_.value);
    if (int16_) {
      keys = with_dense_channels(keys, {layer_.keys, layer_.depth}, floats_at(band, keys_at_));
      values = with_dense_channels(values, {layer_.keys, layer_.value_depth}, floats_at(band, values_at_));
    }
    const bool has_int16_keys = int16_ && int16_->take_keys(keys, values, band.scratch);
    if (!has_int16_keys) {
      keys = dense_rows(keys, layer_.depth, floats_at(band, keys_at_));
      values = dense_rows(values, layer_.value_depth, floats_at(band, values_at_));
    }
    for (int panel = 0; panel < panels_; ++panel) {
      const Interval vectors = share({0, divide_up(layer_.queries, kernels_.lanes)}, panel, panels_);
      const Interval queries{vectors.begin * kernels_.lanes, std::min(vectors.end * kernels_.lanes, layer_.queries)};
      if (queries.begin >= band.rows.begin && queries.begin < band.rows.end)
        attend(band, queries, keys, values, has_int16_keys);
    }
  }

  void attend(const Band& band, Interval queries, HeadRows keys, HeadRows values, bool has_int16_keys) const {
    const std::ptrdiff_t lanes = round_up(queries.size(), kernels_.lanes);
    HeadRows own = rows_of(band, 0, layer_.query);
    own.data += queries.begin * own.row;
    own = with_dense_channels(own, {queries.size(), layer_.depth}, floats_at(band, rows_at_));
    const bool is_int16 = has_int16_keys && int16_->take_queries(own, queries.size(), band.scratch);
    if (!is_int16) {
      kernels_.transpose_words({reinterpret_cast<const std::byte*>(own.data), 4 * own.row},
                               {band.scratch + queries_at_, 4 * lanes}, {queries.size(), layer_.depth});
    }

    const PanelMask mask = mask_of_panel(layer_, band, queries, floats_at(band, mask_at_), kernels_);
    float* sums = floats_at(band, sums_at_);
    QueryPanelCall call{.vectors = static_cast<int>(lanes) / kernels_.lanes,
                        .queries = floats_at(band, queries_at_),
                        .depth = layer_.depth,
                        .value_depth = layer_.value_depth,
                        .keys = keys,
                        .values = values,
                        .scores = floats_at(band, scores_at_),
                        .peaks = sums + (layer_.value_depth + 1) * lanes,
                        .totals = sums + layer_.value_depth * lanes,
                        .sums = sums,
                        .scale = layer_.scale,
                        .beta = layer_.beta,
                        .is_mask_shared = mask.is_shared,
                        .mask_selects = layer_.filler != 0};
    std::fill(sums, call.peaks, 0.0F);
    std::fill_n(call.peaks, lanes, std::numeric_limits<float>::lowest());
    const int block = is_int16 ? Int16Head::block_keys(mask.visible.size()) : kBlockKeys;
    for (int first = mask.visible.begin; first < mask.visible.end; first += block) {
      call.positions = std::min(block, mask.visible.end - first);
      call.keys.data = keys.data + first * keys.row;
      call.values.data = values.data + first * values.row;
      if (mask.values != nullptr) call.mask = mask.values + first * (mask.is_shared ? 1 : lanes);
      is_int16 ? int16_->attend(call, first, band.scratch) : kernels_.attention.attend_panel(call);
    }

    const Target rows{band.scratch + rows_at_, std::ptrdiff_t{4} * round_up(layer_.value_depth, kernels_.lanes)};
    kernels_.transpose_words({band.scratch + sums_at_, 4 * lanes}, rows, {layer_.value_depth, queries.size()});
    for (int row = 0; row < queries.size(); ++row) {
      call.totals[row] = 1 / call.totals[row];
      if (!layer_.zeroes_nans || std::isfinite(call.totals[row])) continue;
      std::fill_n(rows.data + row * rows.stride, rows.stride, std::byte{0});
      call.totals[row] = 0;
    }
    write(band, queries, {rows.data, rows.stride}, call.totals);
  }

  /// Each row of the result is some pixel of the output, but not the one of its place in the band.
  void write(const Band& band, Interval rows, Source sums, const float* reciprocals) const {
    const int depth = layer_.value_depth;
    const std::int64_t first = (layer_.result.starts[band.image] + rows.begin * layer_.result.row_stride) / depth;
    const auto step = static_cast<std::ptrdiff_t>(layer_.result.row_stride / depth);
    const std::ptrdiff_t stride = band.output.pixel_stride;
    const Target target{band.output.row(0) + (first - std::int64_t{band.image} * layer_.queries) * stride,
                        step * stride};
    kernels_.scale_each_line(sums, target, {rows.size(), depth}, reciprocals);
    for (int row = 0; !band.epilogue.steps.empty() && row < rows.size(); ++row) {
      const std::int64_t pixel = first + row * step;
      std::byte* line = target.data + row * target.stride;
      band.epilogue.run(band.operands, {line, stride}, {line, stride},
                        {static_cast<int>(pixel / layer_.queries), pixel, 1, {0, depth}});
    }
  }

  const KernelTable& kernels_;
  Attention layer_;
  int panels_;
  std::optional<Int16Head> int16_;
  ScratchLayout scratch_;
  std::size_t queries_at_ = 0;
  std::size_t scores_at_ = 0;
  /// The totals and the peaks follow them.
  std::size_t sums_at_ = 0;
  /// In turn a copy of the queries, and the sums as rows.
  std::size_t rows_at_ = 0;
  std::size_t mask_at_ = 0;
  std::size_t keys_at_ = 0;
  std::size_t values_at_ = 0;
};

}  // namespace

Layer attention_layer(Attention attention, const Toolkit& toolkit) {
  const bool in_int16 = Int16Head::suits(attention, toolkit);
  return Heads::as_layer(std::make_shared<const Heads>(std::move(attention), in_int16, toolkit.kernels));
}

}  // namespace hone::cpu
