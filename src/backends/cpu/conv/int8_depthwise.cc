// 8-bit depthwise convolutions with one output for each input channel.

#include <algorithm>

#include "backends/cpu/conv/depthwise_weights.h"
#include "backends/cpu/conv/linear_layers.h"
#include "backends/cpu/packing/requantizer.h"

namespace hone::cpu {
namespace {

/// A float holds every sum of this many products of a byte and a 9-bit weight exactly.
constexpr int kMostTaps = (1 << 24) / (128 * 255);
/// The rows that each block of channels passes over, which should stay in the second cache for the next block.
constexpr std::int64_t kDepthwiseChunkBytes = 192 << 10;
/// Each chunk widens again the rows that it shares with the one before. In a chain, smaller rings make up for more of
/// that.
constexpr int kLeastChunkRows = 8;
constexpr int kLeastBandRows = 4;

/// With the input's zero point taken off.
std::vector<std::int32_t> shifted_bias(const LinearLayer& linear, const std::int16_t* weights) {
  std::vector<std::int32_t> bias(linear.output.channels + kByteBlock);
  if (linear.node.has_input(2)) std::ranges::copy(linear.node.input(2).data.as<std::int32_t>(), bias.begin());
  const std::int64_t zero = linear.input_bytes().zero;
  for (int tap = 0; tap < linear.taps(); ++tap) {
    for (int channel = 0; channel < linear.output.channels; ++channel)
      bias[channel] = wrap(bias[channel] - zero * *weights++);
  }
  return bias;
}

class Int8Depthwise {
 public:
  Int8Depthwise(const LinearLayer& linear, std::span<const std::int16_t> centred, const Toolkit& toolkit)
      : quads_(pack_quads(linear, centred, toolkit)),
        kernel_(quads_.bytes != nullptr ? toolkit.kernels.depthwise_quads : toolkit.kernels.depthwise_int8),
        window_(linear.window),
        output_(linear.output),
        bytes_(linear.input_bytes()),
        weights_(quads_.bytes != nullptr ? nullptr : pack_depthwise(linear, kByteBlock, toolkit)),
        bias_(toolkit.once(linear.node, "shifted bias", 0, [&] { return shifted_bias(linear, centred.data()); })),
        requantizer_(toolkit.once(linear.node, "with bias", 0, [&] {
          return Requantizer(*linear.quantization, linear.node.output().type, toolkit.kernels, bias_);
        })) {
    const std::int64_t row_bytes = output_.row_bytes() + linear.input.row_bytes() * window_.y.stride;
    chunk_rows_ = static_cast<int>(std::min<std::int64_t>(
        round_up<std::int64_t>(
            std::max<std::int64_t>(kDepthwiseChunkBytes / row_bytes, std::max(kLeastChunkRows, linear.least_rows())),
            row_step()),
        output_.height));
    const std::int64_t needed = window_.y.needs({0, chunk_rows_}).size();
    rows_at_ = scratch_.add(needed * static_cast<int>(sizeof(void*)));
    slots_at_ = scratch_.add(needed * static_cast<int>(sizeof(void*)));
    const std::int64_t tiled = std::int64_t{round_up(output_.width, kInt8DepthwiseTile) - 1} * window_.x.stride;
    if (output_.width > 1 && quads_.bytes == nullptr)
      ring_width_ =
          kByteBlock * std::max<std::int64_t>(tiled + window_.x.extent(), window_.x.padding + window_.x.input);
    ring_rows_ = std::min(window_.y.extent(), window_.y.input);
    ring_at_ = scratch_.add((ring_rows_ + 1) * ring_width_ * 4);
  }

  static Layer as_layer(const LinearLayer& linear, int lanes, const std::shared_ptr<const Int8Depthwise>& self) {
    Layer layer = linear.layer("depthwise", self->quads_.bytes != nullptr ? lanes : lanes / 2.5);
    layer.channel_step = static_cast<int>(kBufferAlignment);
    layer.row_step = self->row_step();
    layer.least_rows = std::max(layer.least_rows, kLeastBandRows);
    layer.scratch_bytes = self->scratch_.size();
    layer.run = [self](const Band& band) { self->run(band); };
    return layer;
  }

 private:
  int row_step() const { return quads_.bytes != nullptr ? kQuadRows * window_.y.dilation : 1; }

  /// The row after the ring is all padding.
  void fill_padding(float* ring) const {
    const auto zero = static_cast<float>(bytes_.zero);
    const std::int64_t before = std::int64_t{window_.x.padding} * kByteBlock;
    for (int row = 0; row < ring_rows_; ++row, ring += ring_width_) {
      std::fill(ring, ring + before, zero);
      std::fill(ring + before + std::int64_t{window_.x.input} * kByteBlock, ring + ring_width_, zero);
    }
    std::fill_n(ring, ring_width_, zero);
  }

  void run(const Band& band) const {
    auto* rows = reinterpret_cast<const std::byte**>(band.scratch + rows_at_);
    auto* slots = reinterpret_cast<std::byte**>(band.scratch + slots_at_);
    std::byte* ring = band.scratch + ring_at_;
    if (ring_width_ > 0) fill_padding(reinterpret_cast<float*>(ring));
    const int first = band.channels.begin;
    const auto quads_from = [&](const std::int32_t* all) {
      return all != nullptr ? all + std::ptrdiff_t{first} * quads_in_block(window_.x.taps) : nullptr;
    };
    for (int top = band.rows.begin; top < band.rows.end; top += chunk_rows_) {
      const Interval outputs{top, std::min(top + chunk_rows_, band.rows.end)};
      const Interval needed = window_.y.needs(outputs);
      for (int y = needed.begin; y < needed.end; ++y) {
        const bool is_inside = y >= 0 && y < window_.y.input;
        rows[y - needed.begin] = is_inside ? band.input.row(y) + first : nullptr;
        if (ring_width_ > 0)
          slots[y - needed.begin] = ring + (is_inside ? y % ring_rows_ : ring_rows_) * ring_width_ * 4;
      }
      RowWindow down = row_window(window_.y);
      down.output_width = outputs.size();
      kernel_({rows, slots, band.input.pixel_stride, down, row_window(window_.x), band.channels.size(), bytes_,
               weights_ != nullptr ? weights_ + std::ptrdiff_t{first} * window_.y.taps * window_.x.taps : nullptr,
               quads_from(quads_.bytes), quads_from(quads_.excess), &bias_[first], requantizer_.scales_from(first),
               band.target(output_, outputs.begin, first)});
      band.finish(output_, outputs);
    }
  }

  Quads quads_;
  void (*kernel_)(const Int8DepthwiseCall&);
  Window window_;
  Frame output_;
  Int8Input bytes_;
  const float* weights_;
  const std::vector<std::int32_t>& bias_;
  const Requantizer& requantizer_;

  int chunk_rows_ = 1;
  int ring_rows_ = 1;
  /// In floats.
  std::int64_t ring_width_ = 0;
  ScratchLayout scratch_;
  std::size_t rows_at_ = 0;
  std::size_t slots_at_ = 0;
  std::size_t ring_at_ = 0;
};

}  // namespace

std::optional<Layer> int8_depthwise_layer(const LinearLayer& linear, const Toolkit& toolkit) {
  if (linear.taps() > kMostTaps) return std::nullopt;
  const auto& centred = toolkit.once(linear.node, "centred", 0, [&] { return centred_weights(linear); });
  return Int8Depthwise::as_layer(linear, toolkit.kernels.lanes,
                                 std::make_shared<const Int8Depthwise>(linear, centred, toolkit));
}

}  // namespace hone::cpu
