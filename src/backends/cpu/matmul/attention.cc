// An image is one head. Its keys and values are packed straight from where they lie; then a few queries at a time go
// through both products and the softmax, so that their scores never leave the cache.

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/layers/layers.h"
#include "backends/cpu/matmul/dense_product.h"

namespace hone::cpu {
namespace {

/// Whole tiles of every instruction set.
constexpr int kChunkQueries = 24;

/// The weights' channels are `across` apart, and the values of one channel `along`.
DenseProduct product_of(int channels, int depth, std::int64_t across, std::int64_t along, const KernelTable& kernels) {
  return {{channels, 1, 1, depth, static_cast<int>(across), static_cast<int>(along)}, Operand::kFloat, kernels};
}

class Heads {
 public:
  Heads(Attention layer, const KernelTable& kernels)
      : kernels_(kernels),
        keys_(product_of(layer.keys, layer.depth, layer.key.row_stride, layer.key.column_stride, kernels)),
        values_(product_of(layer.value_depth, layer.keys, layer.value.column_stride, layer.value.row_stride, kernels)),
        // An odd number of cache lines spreads the rows over the cache's sets.
        score_stride_((divide_up<std::ptrdiff_t>(layer.keys, 16) | 1) * 64) {
    const std::int64_t rows = std::min(kChunkQueries, layer.queries);
    scratch_.add(static_cast<std::int64_t>(keys_.packed_bytes()));
    values_at_ = scratch_.add(static_cast<std::int64_t>(values_.packed_bytes()));
    scores_at_ = scratch_.add(rows * score_stride_);
    spare_at_ = scratch_.add(rows * 4 * std::max({layer.depth, layer.keys, layer.value_depth}));
    layer_ = std::move(layer);
  }

  static Layer as_layer(const std::shared_ptr<const Heads>& self) {
    const Attention& layer = self->layer_;
    const auto heads = static_cast<int>(layer.result.starts.size());
    return {.kernel = "attention",
            .input = {1, 1, 1, 0, 4},
            .output = {heads, layer.queries, 1, layer.value_depth, 4},
            .cost = std::int64_t{heads} * (layer.queries + 4) * layer.keys * (layer.depth + layer.value_depth + 16) /
                    self->kernels_.lanes,
            .scratch_bytes = self->scratch_.size(),
            .run = [self](const Band& band) { self->run(band); }};
  }

 private:
  /// Rows of an input, copied if their elements are not next to each other.
  Source dense_rows(const Band& band, int input, const Matrices& matrices, Interval rows, int width) const {
    const std::byte* first =
        band.operands.in<std::byte>(input) + 4 * (matrices.starts[band.image] + rows.begin * matrices.row_stride);
    if (matrices.column_stride == 1) return {first, 4 * static_cast<std::ptrdiff_t>(matrices.row_stride)};
    const Target copy{band.scratch + spare_at_, std::ptrdiff_t{4} * width};
    copy_matrix({rows.size(), 4 * matrices.row_stride, copy.stride}, {width, 4 * matrices.column_stride, 4}, 4, first,
                copy.data);
    return {copy.data, copy.stride};
  }

  /// A mask of BOOL becomes its filler, or 0.
  Source mask_rows(const Band& band, Interval rows) const {
    const Matrices& mask = layer_.mask;
    if (mask.starts.empty()) return {};
    if (layer_.filler == 0) return dense_rows(band, 3, mask, rows, layer_.keys);
    const std::array values = {layer_.fills_where ? 0 : layer_.filler, layer_.fills_where ? layer_.filler : 0};
    auto* target = reinterpret_cast<float*>(band.scratch + spare_at_);
    for (int row = rows.begin; row < (mask.row_stride == 0 ? rows.begin + 1 : rows.end); ++row) {
      const std::uint8_t* flags = band.operands.in<std::uint8_t>(3) + mask.starts[band.image] + row * mask.row_stride;
      for (int key = 0; key < layer_.keys; ++key) *target++ = values[flags[key * mask.column_stride] != 0 ? 1 : 0];
    }
    return {band.scratch + spare_at_, mask.row_stride == 0 ? 0 : std::ptrdiff_t{4} * layer_.keys};
  }

  void run(const Band& band) const {
    keys_.pack(band.operands.in<float>(1) + layer_.key.starts[band.image], band.scratch);
    values_.pack(band.operands.in<float>(2) + layer_.value.starts[band.image], band.scratch + values_at_);
    const Target scores{band.scratch + scores_at_, score_stride_};
    const Target sums{band.scratch + spare_at_, std::ptrdiff_t{4} * layer_.value_depth};
    std::array<float, kChunkQueries> reciprocals;
    for (int first = band.rows.begin; first < band.rows.end; first += kChunkQueries) {
      const Interval rows{first, std::min(first + kChunkQueries, band.rows.end)};
      keys_.multiply(band.scratch, dense_rows(band, 0, layer_.query, rows, layer_.depth), rows.size(), scores);
      const Source mask = mask_rows(band, rows);
      kernels_.exponentiate_scores({scores,
                                    {rows.size(), layer_.keys},
                                    layer_.scale,
                                    layer_.beta,
                                    mask,
                                    layer_.filler != 0,
                                    reciprocals.data()});
      for (int row = 0; layer_.zeroes_nans && row < rows.size(); ++row) {
        if (std::isfinite(reciprocals[row])) continue;
        std::fill_n(scores.data + row * scores.stride, 4 * layer_.keys, std::byte{0});
        reciprocals[row] = 0;
      }
      values_.multiply(band.scratch + values_at_, {scores.data, scores.stride}, rows.size(), sums);
      write(band, rows, {sums.data, sums.stride}, reciprocals.data());
    }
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
  DenseProduct keys_;
  DenseProduct values_;
  std::ptrdiff_t score_stride_;
  ScratchLayout scratch_;
  std::size_t values_at_ = 0;
  std::size_t scores_at_ = 0;
  /// In turn a copy of the queries, a copy of the mask, and the sums.
  std::size_t spare_at_ = 0;
};

}  // namespace

Layer attention_layer(Attention attention, const Toolkit& toolkit) {
  return Heads::as_layer(std::make_shared<const Heads>(std::move(attention), toolkit.kernels));
}

}  // namespace hone::cpu
