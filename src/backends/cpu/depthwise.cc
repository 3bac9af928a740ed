// Depthwise convolutions with one output for each input channel.
//
// Floats are read where they lie. Bytes are widened to floats into a ring of rows, a block of channels at a time so
// that the ring and the sums stay in the first cache.

#include <algorithm>
#include <limits>

#include "backends/cpu/byte_coding.h"
#include "backends/cpu/layers.h"
#include "ops/option_keys.h"

namespace hone::cpu {
namespace {

/// A float holds every sum of this many products of two 9-bit numbers exactly.
constexpr int kMaxByteTaps = (1 << 24) / (255 * 255);
constexpr std::int64_t kBlockBytes = 24 << 10;
/// Requantising loads its constants once for this many pixels.
constexpr int kLeastFlushPixels = 48;
/// The output that is written before the epilogue reads it again.
constexpr std::int64_t kChunkBytes = 192 << 10;

class Depthwise {
 public:
  Depthwise(const NodeView& node, const Window& window, const Toolkit& toolkit)
      : kernels_(toolkit.kernels), window_(window), output_(Frame::of_image(node.output())) {
    rows_at_ = scratch_.add(std::int64_t{window.y.taps} * static_cast<int>(sizeof(void*)));
    if (is_8_bit(node.output().type)) {
      const LinearQuantization quantization(node);
      requantizer_.emplace(quantization, node.output().type, kernels_);
      bytes_ = byte_input(node.output().type, quantization.input_zero_point);
      bias_.resize(output_.channels + kernels_.lanes);
      if (node.has_input(2))
        std::copy_n(node.input(2).data.as<std::int32_t>().begin(), output_.channels, bias_.begin());
      pack(node, quantization.weight_zero_point, toolkit);
      plan_blocks();
    } else {
      const Bounds<float> bounds = float_bounds(node.option(opt::activation));
      clamp_ = {bounds.low, bounds.high};
      pack(node, 0, toolkit);
    }
  }

  static Layer as_layer(const std::shared_ptr<const Depthwise>& self) {
    const Frame& output = self->output_;
    const std::int64_t vectors =
        std::int64_t{output.images} * output.height * output.width * divide_up(output.channels, self->kernels_.lanes);
    return {
        .kernel = "depthwise",
        .input = {output.images, self->window_.y.input, self->window_.x.input, output.channels, output.element_bytes},
        .output = output,
        .cost = vectors * (self->taps() + 8),
        .channel_step = static_cast<int>(kBufferAlignment),
        .scratch_bytes = self->scratch_.size(),
        .run = [self](const Band& band) { self->requantizer_ ? self->run_bytes(band) : self->run_floats(band); }};
  }

 private:
  std::int64_t taps() const { return std::int64_t{window_.y.taps} * window_.x.taps; }

  void pack(const NodeView& node, std::int32_t zero_point, const Toolkit& toolkit) {
    const int lanes = kernels_.lanes;
    const int channels = output_.channels;
    const auto fill = [&]<class T>(T, float* packed) {
      const std::span<const T> weights = node.input(1).data.as<T>();
      for (int channel = 0; channel < channels; ++channel) {
        float* column = packed + channel / lanes * (taps() + 1) * lanes + channel % lanes;
        if (!requantizer_ && node.has_input(2)) column[0] = node.input(2).data.as<float>()[channel];
        for (std::int64_t tap = 0; tap < taps(); ++tap) {
          column[(tap + 1) * lanes] =
              static_cast<float>(weights[tap * channels + channel]) - static_cast<float>(zero_point);
        }
      }
    };
    const std::size_t size = round_up(channels, lanes) * (taps() + 1) * sizeof(float);
    weights_ = reinterpret_cast<const float*>(
        toolkit.weights.get(toolkit.key(node, "depthwise"), size, [&](std::byte* target) {
          visit_type<float, std::int8_t, std::uint8_t>(
              node.input(1).type, [&](auto type) { fill(type, reinterpret_cast<float*>(target)); });
        }));
  }

  void plan_blocks() {
    flush_rows_ = std::min(divide_up(kLeastFlushPixels, output_.width), output_.height);
    ring_rows_ = std::min(window_.y.extent(), window_.y.input);
    const std::int64_t ring_pixels = std::int64_t{ring_rows_} * window_.x.input;
    const std::int64_t sum_pixels = std::int64_t{flush_rows_} * output_.width;
    const int step = std::max(kernels_.lanes, 16);
    const auto fitting = static_cast<int>(kBlockBytes / (4 * (ring_pixels + sum_pixels)));
    block_channels_ = std::min(std::max(fitting / step, 1) * step, round_up(output_.channels, kernels_.lanes));
    ring_at_ = scratch_.add(ring_pixels * block_channels_ * 4);
    sums_at_ = scratch_.add(sum_pixels * block_channels_ * 4);
  }

  /// `input` starts at the first of `channels`.
  void convolve_row(const Band& band, const Rows<const std::byte>& input, int y, Interval channels,
                    Target output) const {
    auto* rows = reinterpret_cast<const std::byte**>(band.scratch + rows_at_);
    for (int tap = 0; tap < window_.y.taps; ++tap) {
      const int source = window_.y.source(y, tap);
      rows[tap] = source >= 0 && source < window_.y.input ? input.row(source) : nullptr;
    }
    kernels_.depthwise({rows, window_.y.taps, input.pixel_stride, row_window(window_.x), channels.size(),
                        weights_ + channels.begin * (taps() + 1), output, clamp_});
  }

  void run_floats(const Band& band) const {
    Rows<const std::byte> input = band.input;
    input.data += band.channels.begin * sizeof(float);
    for (int y = band.rows.begin; y < band.rows.end; ++y) {
      convolve_row(band, input, y, band.channels, band.target(output_, y, band.channels.begin));
      band.finish(output_, {y, y + 1});
    }
  }

  void run_bytes(const Band& band) const {
    const std::int64_t row_bytes = output_.row_bytes() * (1 + std::int64_t{window_.y.stride} * window_.x.stride);
    const auto chunks =
        static_cast<int>(divide_up<std::int64_t>(band.rows.size(), std::max<std::int64_t>(kChunkBytes / row_bytes, 8)));
    for (int chunk = 0; chunk < chunks; ++chunk) {
      const Interval rows = share(band.rows, chunk, chunks);
      for (int first = band.channels.begin; first < band.channels.end; first += block_channels_) {
        run_block(band, rows, {first, std::min(first + block_channels_, band.channels.end)});
      }
      band.finish(output_, rows);
    }
  }

  void run_block(const Band& band, Interval rows, Interval channels) const {
    const int whole_vectors = round_up(channels.size(), kernels_.lanes);
    const std::ptrdiff_t pixel_bytes = std::ptrdiff_t{whole_vectors} * 4;
    const Rows<std::byte> ring{band.scratch + ring_at_, pixel_bytes, pixel_bytes * window_.x.input, ring_rows_};
    std::byte* sums = band.scratch + sums_at_;
    int staged = 0;
    for (int first = rows.begin; first < rows.end; first += flush_rows_) {
      const int count = std::min(flush_rows_, rows.end - first);
      for (int row = 0; row < count; ++row) {
        const Interval needed = window_.y.needs({first + row, first + row + 1});
        for (staged = std::max(staged, needed.begin); staged < std::min(needed.end, window_.y.input); ++staged) {
          kernels_.bytes_to_floats({band.input.row(staged) + channels.begin, band.input.pixel_stride},
                                   {ring.row(staged), pixel_bytes}, {window_.x.input, channels.size()}, bytes_);
        }
        convolve_row(band, {ring.data, ring.pixel_stride, ring.row_stride, ring.ring}, first + row,
                     {channels.begin, channels.begin + whole_vectors},
                     {sums + row * pixel_bytes * output_.width, pixel_bytes});
      }
      requantizer_->run({sums, pixel_bytes}, {count * output_.width, channels.size()}, channels.begin,
                        &bias_[channels.begin], band.target(output_, first, channels.begin));
    }
  }

  const KernelTable& kernels_;
  Window window_;
  Frame output_;
  const float* weights_ = nullptr;
  FloatClamp clamp_{-std::numeric_limits<float>::infinity(), std::numeric_limits<float>::infinity()};

  std::optional<Requantizer> requantizer_;
  ByteInput bytes_{};
  std::vector<std::int32_t> bias_;
  int block_channels_ = 0;
  int ring_rows_ = 0;
  int flush_rows_ = 0;

  ScratchLayout scratch_;
  std::size_t rows_at_ = 0;
  std::size_t ring_at_ = 0;
  std::size_t sums_at_ = 0;
};

}  // namespace

std::optional<Layer> depthwise_layer(const NodeView& node, const Window& window, const Toolkit& toolkit) {
  if (node.op() != Op::DEPTHWISE_CONV_2D || node.input(0).shape[3] != node.output().shape[3]) return std::nullopt;
  if (is_8_bit(node.output().type) && window.y.taps * window.x.taps > kMaxByteTaps) return std::nullopt;
  return Depthwise::as_layer(std::make_shared<const Depthwise>(node, window, toolkit));
}

}  // namespace hone::cpu
