// Winograd's convolution for square windows of stride 1: a tile of outputs takes one product for each of its points,
// up to four times fewer than directly. Integers stay exact. Tiles lie at fixed places in the image, so bands do not
// change a float's bits.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "backends/cpu/conv/linear_layers.h"
#include "backends/cpu/conv/winograd_costs.h"
#include "backends/cpu/conv/winograd_outliers.h"
#include "backends/cpu/conv/winograd_weights.h"
#include "backends/cpu/layers/cache_lines.h"
#include "backends/cpu/packing/input_packer.h"
#include "backends/cpu/packing/requantizer.h"

namespace hone::cpu {
namespace {

constexpr std::array<WinogradTile, 3> kTiles = {{{6, 4}, {4, 2}, {6, 2}}};

/// The points of the tiles that are done at once should stay in the second cache, but fewer tiles than this would not
/// pay for fetching the weights.
constexpr int kPointBytes = 160 << 10;
constexpr int kLeastTiles = 24;
constexpr int kMostTiles = 96;
/// The channels whose points are summed before they are transformed back.
constexpr int kBlockChannels = 32;

Window tile_window(const Window& window, WinogradTile tile) {
  const auto tiled = [&](const WindowAxis& axis) {
    return WindowAxis{axis.input, divide_up(axis.output, tile.outputs), tile.points, tile.outputs, 1, axis.padding};
  };
  return {tiled(window.y), tiled(window.x)};
}

class Winograd {
 public:
  Winograd(const LinearLayer& linear, WinogradTile tile, const Toolkit& toolkit)
      : transforms_(linear.quantization ? toolkit.kernels.winograd_int16 : toolkit.kernels.winograd_float),
        tile_(tile),
        tiles_(tile_window(linear.window, tile)),
        output_(linear.output),
        weights_(
            toolkit.once(linear.node, "winograd", tile.points, [&] { return WinogradWeights(linear, tile, toolkit); })),
        packer_(tiles_, linear.input, weights_.panels.operand, linear.input_bytes(), true, toolkit.kernels),
        clamp_(linear.clamp()),
        bias_(4 * static_cast<std::size_t>(output_.channels + toolkit.kernels.lanes)),
        zeros_(std::size_t{4} * weights_.panels.width),
        requantizer_(linear.requantizer(toolkit)),
        block_panels_(std::max(kBlockChannels / weights_.panels.width, 1)),
        line_bytes_(round_up<std::ptrdiff_t>(packer_.pixel_bytes(), std::ptrdiff_t{4} * toolkit.kernels.lanes)),
        sum_bytes_(std::ptrdiff_t{4} * block_panels_ * weights_.panels.width) {
    if (!linear.quantization) outliers_.emplace(linear, weights_.plain, tile, packer_, toolkit.kernels);
    if (linear.node.has_input(2)) std::ranges::copy(linear.node.input(2).data.view(), bias_.begin());

    const int points = tile.points * tile.points;
    const auto wanted =
        static_cast<int>(std::clamp<std::ptrdiff_t>(kPointBytes / (points * line_bytes_), kLeastTiles, kMostTiles));
    chunk_rows_ = std::min(divide_up(wanted, tiles_.x.output), tiles_.y.output);
    most_tiles_ = std::min(wanted * 2, chunk_rows_ * tiles_.x.output);
    packed_input_at_ = scratch_.add(packer_.bytes_for(chunk_rows_) + kRunSlackBytes);
    corners_at_ = scratch_.add(std::int64_t{chunk_rows_} * tiles_.x.output * static_cast<int>(sizeof(void*)));
    points_at_ = scratch_.add(points * odd_lines(most_tiles_ * line_bytes_) + kRunSlackBytes);
    sums_at_ = scratch_.add(points * odd_lines(most_tiles_ * sum_bytes_));
    pixels_at_ = scratch_.add(requantizer_ ? std::int64_t{most_tiles_} * tile.outputs * tile.outputs * sum_bytes_ : 0);
  }

  static Layer as_layer(const LinearLayer& linear, const std::shared_ptr<const Winograd>& self) {
    const Panels& panels = self->weights_.panels;
    Layer layer = linear.layer("winograd", panels.lanes * 10.0 / pixel_element_bytes(panels.operand));
    layer.rows = std::nullopt;
    layer.row_step = self->tile_.outputs;
    layer.channel_step = panels.width;
    // Sharing out few tiles would leave each thread too few to pay for the weights.
    layer.prefers_channel_split = self->tiles_.y.output * self->tiles_.x.output < 2 * kLeastTiles;
    layer.scratch_bytes = self->scratch_.size();
    layer.run = [self](const Band& band) { self->run(band); };
    return layer;
  }

 private:
  void run(const Band& band) const {
    const Interval all{band.rows.begin / tile_.outputs, divide_up(band.rows.end, tile_.outputs)};
    const int chunks = divide_up(all.size(), chunk_rows_);
    auto* corners = reinterpret_cast<const std::byte**>(band.scratch + corners_at_);
    for (int chunk = 0; chunk < chunks; ++chunk) {
      const Interval rows = share(all, chunk, chunks);
      packer_.find_windows(band.input, rows, band.scratch + packed_input_at_, corners);
      const int count = rows.size() * tiles_.x.output;
      const int pieces = divide_up(count, most_tiles_);
      for (int index = 0; index < pieces; ++index) {
        const Interval piece = share({0, count}, index, pieces);
        convolve(band, corners + piece.begin, rows.begin * tiles_.x.output + piece.begin, piece.size());
      }
      const std::span packed_input(band.scratch + packed_input_at_,
                                   static_cast<std::size_t>(packer_.bytes_for(rows.size())));
      if (outliers_) outliers_->recompute(band, rows, packed_input, corners);
      band.finish(output_, {rows.begin * tile_.outputs, std::min(rows.end * tile_.outputs, band.rows.end)});
    }
  }

  /// `first` counts tiles through the image.
  void convolve(const Band& band, const std::byte* const* corners, int first, int count) const {
    const Points<std::byte> points{band.scratch + points_at_, line_bytes_, odd_lines(count * line_bytes_)};
    const Points<std::byte> sums{band.scratch + sums_at_, sum_bytes_, odd_lines(count * sum_bytes_)};
    transforms_.transform_input({tile_, corners, count, packer_.pixel_bytes(), packer_.row_bytes(), points});
    std::array<const std::byte*, std::size_t{2} * kMostTiles> lines;
    for (int tile = 0; tile < count; ++tile) lines[tile] = points.data + tile * points.tile_stride;

    const std::span<const Panel> panels = weights_.panels.within(band.channels);
    for (std::size_t start = 0; start < panels.size(); start += block_panels_) {
      const std::span<const Panel> block =
          panels.subspan(start, std::min<std::size_t>(block_panels_, panels.size() - start));
      multiply(block, {lines.data(), static_cast<std::size_t>(count)}, points.point_stride, sums);
      for (int done = 0; done < count;) {
        const int column = (first + done) % tiles_.x.output;
        const int in_row = std::min(count - done, tiles_.x.output - column);
        write(band, {sums.data + done * sums.tile_stride, sums.tile_stride, sums.point_stride},
              (first + done) / tiles_.x.output, {column, column + in_row},
              {block.front().channels.begin, block.back().channels.end});
        done += in_row;
      }
    }
  }

  /// The lines of one point stay in the first cache for all panels of the block.
  void multiply(std::span<const Panel> block, std::span<const std::byte*> lines, std::ptrdiff_t point_stride,
                const Points<std::byte>& sums) const {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    const int points = tile_.points * tile_.points;
    std::ptrdiff_t offset = 0;
    GemmCall call{.pixels = lines.data(),
                  .pixel_count = static_cast<int>(lines.size()),
                  .run_offsets = &offset,
                  .run_count = 1,
                  .run_groups = weights_.panels.run_groups,
                  .starts = zeros_.data(),
                  .clamp = {-kInfinity, kInfinity}};
    for (int point = 0; point < points; ++point, offset += point_stride) {
      call.output = {sums.data + point * sums.point_stride, sums.tile_stride};
      for (const Panel& panel : block) {
        call.weights = weights_.of(panel, point);
        call.channels = round_up(panel.channels.size(), weights_.panels.lanes);
        call.upcoming = call.weights + panel.run_bytes;
        call.upcoming_bytes = panel.run_bytes;
        weights_.panels.gemm.run(call);
        call.output.data += std::ptrdiff_t{4} * weights_.panels.width;
      }
    }
  }

  void write(const Band& band, Points<const std::byte> sums, int tile_row, Interval tiles, Interval channels) const {
    const int y = tile_row * tile_.outputs;
    const int x = tiles.begin * tile_.outputs;
    Target output = band.target(output_, y, channels.begin);
    output.data += x * output.stride;
    WinogradOutputCall call{tile_,
                            sums,
                            std::min(tile_.outputs, band.rows.end - y),
                            std::min(tiles.size() * tile_.outputs, output_.width - x),
                            channels.size(),
                            &bias_[std::size_t{4} * channels.begin],
                            output,
                            band.output.row_stride,
                            clamp_};
    if (!requantizer_) return transforms_.transform_output(call);
    call.output = {band.scratch + pixels_at_, sum_bytes_};
    call.row_stride = call.columns * sum_bytes_;
    transforms_.transform_output(call);
    const int at_once = call.columns == output_.width ? call.rows : 1;
    for (int row = 0; row < call.rows; row += at_once) {
      requantizer_->run({call.output.data + row * call.row_stride, sum_bytes_}, {at_once * call.columns, call.channels},
                        channels.begin, {output.data + row * band.output.row_stride, output.stride});
    }
  }

  const WinogradKernels& transforms_;
  WinogradTile tile_;
  /// Its outputs are tiles.
  Window tiles_;
  Frame output_;
  const WinogradWeights& weights_;
  InputPacker packer_;
  FloatClamp clamp_;
  std::vector<std::byte> bias_;
  std::vector<std::byte> zeros_;
  const Requantizer* requantizer_;
  std::optional<WinogradOutliers> outliers_;
  int block_panels_;
  /// Of one point of a tile: its inputs, and its sums for a block.
  std::ptrdiff_t line_bytes_;
  std::ptrdiff_t sum_bytes_;

  /// In tiles.
  int chunk_rows_ = 1;
  int most_tiles_ = 1;
  ScratchLayout scratch_;
  std::size_t packed_input_at_ = 0;
  std::size_t corners_at_ = 0;
  std::size_t points_at_ = 0;
  std::size_t sums_at_ = 0;
  std::size_t pixels_at_ = 0;
};

/// In multiply-adds of a vector, for each vector of channels and each input channel.
double cost_of(const LinearLayer& linear, WinogradTile tile, int lanes) {
  const Window tiles = tile_window(linear.window, tile);
  const double count = static_cast<double>(tiles.y.output) * tiles.x.output;
  const double per_vector = linear.quantization ? 2 : 1;
  const double transforms =
      kTransformCost * (1.0 / round_up(linear.output.channels, lanes) + per_vector / linear.depth);
  return tile.points * tile.points * (std::hypot(count, fetch_cost(lanes)) + count * transforms);
}

}  // namespace

std::optional<Layer> winograd_layer(const LinearLayer& linear, double rival_speed, const Toolkit& toolkit) {
  const auto& [y, x] = linear.window;
  const bool is_plain = y.stride == 1 && x.stride == 1 && y.dilation == 1 && x.dilation == 1;
  if (!is_plain || y.taps != x.taps || linear.groups() > 1 || linear.depth < toolkit.kernels.lanes) return std::nullopt;
  std::optional<WinogradTile> best;
  double least = cost_to_beat(linear, rival_speed);
  for (const WinogradTile tile : kTiles) {
    if (tile.points - tile.outputs + 1 != y.taps) continue;
    const double cost = cost_of(linear, tile, toolkit.kernels.lanes);
    if (cost < least && toolkit.once(linear.node, "is accurate", tile.points,
                                     [&] { return WinogradWeights::is_accurate(linear, tile); })) {
      least = cost;
      best = tile;
    }
  }
  if (!best) return std::nullopt;
  return Winograd::as_layer(linear, std::make_shared<const Winograd>(linear, *best, toolkit));
}

}  // namespace hone::cpu
