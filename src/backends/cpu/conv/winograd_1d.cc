// Winograd's convolution for float windows of one row or one column, with a stride of 1: about half of the products.
//
// The pixels that a window can join are a strand: a row or a column of the image, or under a dilation every so many of
// its pixels. Tiles lie at fixed places along each strand, so bands do not change a float's bits.

#include <algorithm>
#include <cmath>

#include "backends/cpu/conv/linear_layers.h"
#include "backends/cpu/conv/winograd_1d_weights.h"
#include "backends/cpu/conv/winograd_costs.h"
#include "backends/cpu/conv/winograd_outliers.h"
#include "backends/cpu/layers/cache_lines.h"
#include "backends/cpu/layers/row_fetcher.h"
#include "backends/cpu/packing/float_matrix.h"

namespace hone::cpu {
namespace {

/// Those that are done at once. Fewer would not pay for fetching the weights.
constexpr int kTiles1d = 48;

class Winograd1d {
 public:
  Winograd1d(const LinearLayer& linear, const TapGroups& groups, const Toolkit& toolkit)
      : kernels_(toolkit.kernels),
        groups_(groups),
        is_down_(linear.window.y.taps > 1),
        down_(linear.window.y),
        axis_(is_down_ ? linear.window.y : linear.window.x),
        depth_(linear.depth),
        output_(linear.output),
        weights_(toolkit.once(linear.node, "winograd in 1-D", 0,
                              [&] { return Winograd1dWeights(linear, groups, toolkit); })),
        clamp_(linear.clamp()),
        bias_(output_.channels),
        zeros_(std::max(depth_, weights_.panels.width)),
        line_bytes_(std::ptrdiff_t{4} * round_up(depth_, kernels_.lanes)),
        sum_bytes_(std::ptrdiff_t{4} * weights_.panels.width),
        strand_tiles_(divide_up(divide_up(axis_.output, axis_.dilation), groups.outputs)) {
    if (linear.node.has_input(2)) std::ranges::copy(linear.node.input(2).data.as<float>(), bias_.begin());
    // Each piece of a strand transforms again the tiles that its last windows reach.
    const int least_tiles = 4 * (groups.count - 1);
    const std::int64_t side_by_side = is_down_ ? std::int64_t{axis_.dilation} * output_.width : 1;
    most_tiles_ = std::min(std::max(static_cast<int>(divide_up<std::int64_t>(kTiles1d, side_by_side)), least_tiles),
                           strand_tiles_);
    most_strands_ = divide_up(kTiles1d, most_tiles_);
    offsets_at_ = scratch_.add(groups.count * std::int64_t{sizeof(std::ptrdiff_t)});
    const std::int64_t tiles = std::int64_t{most_strands_} * most_tiles_;
    pixels_at_ = scratch_.add(inputs_under(most_tiles_) * std::int64_t{sizeof(void*)} * most_strands_);
    peaks_at_ = scratch_.add(std::int64_t{4} * inputs_under(most_tiles_));
    lines_at_ = scratch_.add(tiles * std::int64_t{sizeof(void*)});
    points_at_ = scratch_.add(kPoints1d * odd_lines(line_bytes_ * most_strands_ * tiles_under(most_tiles_)));
    sums_at_ = scratch_.add(kPoints1d * odd_lines(tiles * sum_bytes_));
    window_at_ = scratch_.add(std::int64_t{4} * groups.taps * depth_);
  }

  static Layer as_layer(const LinearLayer& linear, const std::shared_ptr<const Winograd1d>& self) {
    Layer layer = linear.layer("winograd_1d", 2.0 * self->kernels_.lanes);
    layer.rows = std::nullopt;
    layer.row_step = self->is_down_ ? self->tile_span() : 1;
    layer.channel_step = self->weights_.panels.width;
    layer.prefers_channel_split = linear.pixels() < std::int64_t{kTiles1d} * self->groups_.outputs;
    layer.scratch_bytes = self->scratch_.size();
    layer.run = [self](const Band& band) { self->run(band); };
    return layer;
  }

 private:
  /// The same tiles of some strands.
  struct Piece {
    Interval strands;
    Interval tiles;
  };

  int tile_span() const { return groups_.outputs * axis_.dilation; }
  /// What so many tiles of a strand's outputs are made from.
  int tiles_under(int tiles) const { return tiles + groups_.count - 1; }
  int inputs_under(int tiles) const { return (tiles_under(tiles) - 1) * groups_.outputs + kPoints1d; }

  /// The pixel of a strand that lies at `place` along the axis.
  template <class Byte>
  Byte* pixel_of(const Rows<Byte>& image, int strand, std::int64_t place) const {
    const int across = strand / axis_.dilation;
    return image.row(is_down_ ? static_cast<int>(place) : across) + (is_down_ ? across : place) * image.pixel_stride;
  }
  std::int64_t first_output(int strand, int tile) const {
    return std::int64_t{tile} * tile_span() + strand % axis_.dilation;
  }

  void run(const Band& band) const {
    const int step = is_down_ ? tile_span() : 1;
    const Interval all{band.rows.begin / step, divide_up(band.rows.end, step)};
    const int chunks = divide_up(all.size(), is_down_ ? most_tiles_ : divide_up(most_strands_, axis_.dilation));
    for (int chunk = 0; chunk < chunks; ++chunk) {
      const Interval rows = share(all, chunk, chunks);
      const Interval across = is_down_ ? Interval{0, output_.width} : rows;
      const Interval strands{across.begin * axis_.dilation, across.end * axis_.dilation};
      const Interval tiles = is_down_ ? rows : Interval{0, strand_tiles_};
      const int strand_parts = divide_up(strands.size(), most_strands_);
      const int tile_parts = divide_up(tiles.size(), most_tiles_);
      const Interval outputs{rows.begin * step, std::min(rows.end * step, band.rows.end)};
      const int parts = strand_parts * tile_parts;
      const auto panels = static_cast<int>(weights_.panels.within(band.channels).size());
      RowFetcher fetcher(band, output_, down_, outputs, weights_.panels.bytes, parts * panels * groups_.points());
      for (int part = 0; part < parts; ++part)
        convolve(band, {share(strands, part / tile_parts, strand_parts), share(tiles, part % tile_parts, tile_parts)},
                 fetcher);
      band.finish(output_, outputs);
    }
  }

  std::span<const std::byte*> inputs_of(const Band& band, const Piece& piece, int strand) const {
    const auto count = static_cast<std::size_t>(inputs_under(piece.tiles.size()));
    return {reinterpret_cast<const std::byte**>(band.scratch + pixels_at_) + (strand - piece.strands.begin) * count,
            count};
  }

  /// With as many pixels as the strand has in the piece.
  std::pair<Target, int> outputs_of(const Band& band, const Piece& piece, int strand, int channel) const {
    const std::int64_t first = first_output(strand, piece.tiles.begin);
    if (first >= axis_.output) return {};
    const int left = divide_up(axis_.output - static_cast<int>(first), axis_.dilation);
    return {{pixel_of(band.output, strand, first) + std::ptrdiff_t{4} * channel,
             axis_.dilation * (is_down_ ? band.output.row_stride : band.output.pixel_stride)},
            std::min(left, piece.tiles.size() * groups_.outputs)};
  }

  void convolve(const Band& band, const Piece& piece, RowFetcher& fetcher) const {
    const int tiles = piece.tiles.size();
    const std::span lines(reinterpret_cast<const std::byte**>(band.scratch + lines_at_),
                          static_cast<std::size_t>(piece.strands.size()) * tiles);
    Points<std::byte> points{band.scratch + points_at_, line_bytes_,
                             odd_lines(line_bytes_ * piece.strands.size() * tiles_under(tiles))};
    const std::ptrdiff_t step = is_down_ ? band.input.row_stride : band.input.pixel_stride;
    const std::byte** line = lines.data();
    for (int strand = piece.strands.begin; strand < piece.strands.end; ++strand) {
      const std::span<const std::byte*> inputs = inputs_of(band, piece, strand);
      const std::byte* start = pixel_of(band.input, strand, 0);
      std::int64_t place = first_output(strand, piece.tiles.begin) - axis_.padding;
      for (const std::byte*& input : inputs) {
        input = place >= 0 && place < axis_.input ? start + place * step : zeros();
        place += axis_.dilation;
      }
      kernels_.winograd_1d.transform_input({inputs.data(), tiles_under(tiles), groups_.outputs, depth_, points});
      for (int tile = 0; tile < tiles; ++tile) *line++ = points.data + tile * line_bytes_;
      points.data += tiles_under(tiles) * line_bytes_;
    }

    const Points<std::byte> sums{band.scratch + sums_at_, sum_bytes_, odd_lines(std::ssize(lines) * sum_bytes_)};
    const std::span<const Panel> panels = weights_.panels.within(band.channels);
    for (const Panel& panel : panels) {
      GemmCall call = weights_.panels.call(weights_.packed, panel, next_panel(panels, panel));
      call.pixels = lines.data();
      call.pixel_count = static_cast<int>(lines.size());
      multiply(call, panel, points.point_stride, sums, fetcher, band.scratch);
      Points<const std::byte> own{sums.data, sums.tile_stride, sums.point_stride};
      for (int strand = piece.strands.begin; strand < piece.strands.end; ++strand, own.data += tiles * sum_bytes_) {
        const auto [output, pixels] = outputs_of(band, piece, strand, panel.channels.begin);
        kernels_.winograd_1d.transform_output({own, groups_.outputs, groups_.has_infinity ? groups_.outputs - 1 : 0,
                                               pixels, panel.channels.size(), output, clamp_});
      }
    }
    for (int strand = piece.strands.begin; strand < piece.strands.end; ++strand) recompute_drowned(band, piece, strand);
  }

  void multiply(GemmCall call, const Panel& panel, std::ptrdiff_t point_stride, const Points<std::byte>& sums,
                RowFetcher& fetcher, std::byte* scratch) const {
    const std::byte* bias = call.starts;
    const std::byte* next_weights = call.upcoming;
    const std::size_t point_bytes = groups_.count * panel.run_bytes;
    auto* offsets = reinterpret_cast<std::ptrdiff_t*>(scratch + offsets_at_);
    call.run_offsets = offsets;
    call.channels = round_up(call.channels, kernels_.lanes);
    const int points = groups_.points();
    for (int point = 0; point < points; ++point, call.weights += point_bytes) {
      call.run_count = point + 1 < kPoints1d ? groups_.count : 1;
      for (int run = 0; run < call.run_count; ++run)
        offsets[run] = point * point_stride + (groups_.count - call.run_count + run) * line_bytes_;
      // The sum at the point 1 goes into every output once.
      call.starts = point == 1 ? bias : zeros();
      call.output = {sums.data + point * sums.point_stride, sums.tile_stride};
      call.upcoming = point + 1 < points ? call.weights + point_bytes : next_weights;
      call.upcoming_bytes = point_bytes;
      fetcher.aim(call);
      weights_.panels.gemm.run(call);
    }
  }

  /// As WinogradOutliers does for square tiles.
  void recompute_drowned(const Band& band, const Piece& piece, int strand) const {
    const std::span<const std::byte*> inputs = inputs_of(band, piece, strand);
    const std::span peaks(reinterpret_cast<std::uint32_t*>(band.scratch + peaks_at_), inputs.size());
    kernels_.find_peaks({inputs.data(), static_cast<int>(inputs.size()), 0, depth_, peaks.data()});
    std::uint32_t least = peaks[0];
    std::uint32_t most = 0;
    for (const std::uint32_t peak : peaks) {
      least = std::min(least, peak);
      most = std::max(most, peak);
    }
    if (!drowns(most, least)) return;
    const auto [output, pixels] = outputs_of(band, piece, strand, band.channels.begin);
    for (int first = 0; first < pixels; first += groups_.outputs) {
      const std::uint32_t tile_peak = std::ranges::max(peaks.subspan(first, inputs_under(1)));
      for (int pixel = first; pixel < std::min(first + groups_.outputs, pixels); ++pixel) {
        const std::uint32_t peak = std::ranges::max(peaks.subspan(pixel, groups_.taps));
        if (!drowns(tile_peak, peak)) continue;
        std::byte* end = band.scratch + window_at_;
        for (const std::byte* input : inputs.subspan(pixel, groups_.taps)) end = std::copy_n(input, 4 * depth_, end);
        const int floats = groups_.taps * depth_;
        kernels_.convolve_pixel(
            {.corner = band.scratch + window_at_,
             .rows = peak == 0 ? 0 : 1,
             .row_floats = floats,
             .filters = weights_.plain.as<float>().data() + std::ptrdiff_t{band.channels.begin} * floats,
             .bias = &bias_[band.channels.begin],
             .channels = band.channels.size(),
             .clamp = clamp_,
             .output = output.data + pixel * output.stride});
      }
    }
  }

  const std::byte* zeros() const { return reinterpret_cast<const std::byte*>(zeros_.data()); }

  const KernelTable& kernels_;
  TapGroups groups_;
  /// Whether the window is a column.
  bool is_down_;
  WindowAxis down_;
  WindowAxis axis_;
  int depth_;
  Frame output_;
  const Winograd1dWeights& weights_;
  FloatClamp clamp_;
  std::vector<float> bias_;
  /// A pixel of padding, and sums to start from.
  std::vector<float> zeros_;
  /// Of one point of a tile: its inputs, and its sums for a panel.
  std::ptrdiff_t line_bytes_;
  std::ptrdiff_t sum_bytes_;
  int strand_tiles_;

  /// Of a piece.
  int most_tiles_ = 1;
  int most_strands_ = 1;
  ScratchLayout scratch_;
  std::size_t offsets_at_ = 0;
  std::size_t pixels_at_ = 0;
  std::size_t peaks_at_ = 0;
  std::size_t lines_at_ = 0;
  std::size_t points_at_ = 0;
  std::size_t sums_at_ = 0;
  std::size_t window_at_ = 0;
};

}  // namespace

std::optional<Layer> winograd_1d_layer(const LinearLayer& linear, double rival_speed, const Toolkit& toolkit) {
  const auto& [y, x] = linear.window;
  const WindowAxis& along = y.taps > 1 ? y : x;
  const WindowAxis& across = y.taps > 1 ? x : y;
  const int lanes = toolkit.kernels.lanes;
  if (linear.quantization || linear.groups() > 1 || linear.depth < lanes || along.taps < 3 || along.stride != 1 ||
      across.taps != 1 || across.stride != 1 || across.padding != 0 || across.output != across.input)
    return std::nullopt;
  // The points lose a digit of the sums, which would show beside results that are clamped to much less.
  if (!std::isinf(linear.clamp().high)) return std::nullopt;
  const TapGroups groups(along.taps);
  const double strands = static_cast<double>(across.output) * along.dilation;
  const double tiles = strands * divide_up(divide_up(along.output, along.dilation), groups.outputs);
  const double transforms =
      (tiles + strands * (groups.count - 1)) / round_up(linear.output.channels, lanes) + tiles / linear.depth;
  const double cost =
      groups.products() * std::hypot(tiles, fetch_cost(lanes)) + kPoints1d * kTransformCost * transforms;
  if (cost >= cost_to_beat(linear, rival_speed) ||
      toolkit.once(linear.node, "whole", 0, [&] { return are_whole(waiting_data_of(linear.node.input(1))); }))
    return std::nullopt;
  return Winograd1d::as_layer(linear, std::make_shared<const Winograd1d>(linear, groups, toolkit));
}

}  // namespace hone::cpu
