// Convolutions and fully connected layers with INT16 activations and INT8 weights, whose sums need 48 bits.
//
// Each window is copied into a row (im2col). The matrix kernel adds up runs of it that 32 bits can hold, and the runs'
// sums are added in 64.

#include <algorithm>

#include "backends/cpu/conv/linear_layer.h"
#include "backends/cpu/layers/layers.h"
#include "ops/reference/linear.h"

namespace hone::cpu {
namespace {

/// 2^15 * 2^7 * 504 is below 2^31.
constexpr int kLongestRun = 504;
constexpr int kInt16ChunkPixels = 48;

class Int16Convolution {
 public:
  Int16Convolution(const NodeView& node, const Toolkit& toolkit)
      : is_depthwise_(node.op() == Op::DEPTHWISE_CONV_2D),
        quantization_(*linear_quantization(node, toolkit)),
        weights_(node.input(1).data),
        bias_(node.input(1).shape[is_depthwise_ ? 3 : 0]) {
    if (node.op() == Op::FULLY_CONNECTED) {
      const auto rows = static_cast<int>(node.output().elements() / std::ssize(bias_));
      window_.y = {.input = rows, .output = rows};
      input_ = {1, rows, 1, node.input(1).shape[1], 2};
      output_ = {1, rows, 1, static_cast<int>(bias_.size()), 2};
    } else {
      window_ = Window::of(node);
      input_ = Frame::of_image(node.input(0));
      output_ = Frame::of_image(node.output());
    }
    if (node.has_input(2)) std::ranges::copy(node.input(2).data.as<std::int64_t>(), bias_.begin());
    sums_at_ = scratch_.add(std::int64_t{4} * output_.channels);
    if (!is_depthwise_) pack(node, toolkit);
  }

  static Layer as_layer(const std::shared_ptr<const Int16Convolution>& self) {
    const Frame& output = self->output_;
    const std::int64_t pixels = std::int64_t{output.images} * output.height * output.width;
    return {.kernel = "int16",
            .input = self->input_,
            .output = output,
            .cost = pixels * (static_cast<std::int64_t>(self->weights_.size()) / 8 + std::int64_t{4} * output.channels),
            .scratch_bytes = self->scratch_.size(),
            .run = [self](const Band& band) {
              self->is_depthwise_ ? self->run_depthwise(band) : self->run_dense(band);
              band.finish(self->output_, band.rows);
            }};
  }

 private:
  void pack(const NodeView& node, const Toolkit& toolkit) {
    const int depth = window_.y.taps * window_.x.taps * input_.channels;
    const int runs = divide_up(depth, kLongestRun);
    run_length_ = round_up(divide_up(depth, runs), 8);
    WeightMatrix matrix{output_.channels, 1, runs, run_length_, runs * run_length_, 1, DataType::kInt8};
    const Panels& panels = panels_.emplace(matrix, Operand::kInt16ByInt8, toolkit.kernels);
    packed_ = toolkit.pack(node, "int16", 0, panels.bytes, [&](const std::byte* values, std::byte* target) {
      std::vector<std::byte> padded(static_cast<std::size_t>(output_.channels) * matrix.channel_stride);
      for (std::ptrdiff_t channel = 0; channel < output_.channels; ++channel)
        std::copy_n(values + channel * depth, depth, &padded[channel * matrix.channel_stride]);
      matrix.values = padded.data();
      panels.pack(matrix, target);
    });
    row_bytes_ = std::ptrdiff_t{2} * runs * run_length_ + kRunSlackBytes;
    rows_at_ = scratch_.add(kInt16ChunkPixels * row_bytes_);
    sums_at_ = scratch_.add(std::int64_t{4} * kInt16ChunkPixels * panels.width);
    totals_at_ = scratch_.add(std::int64_t{8} * kInt16ChunkPixels * panels.width);
  }

  /// Calls `visit(tap, pixel, count)` for the taps of a window that lie inside the image, up to `most` at once.
  template <class Visit>
  void for_each_tap(const Band& band, int y, int x, int most, const Visit& visit) const {
    const Interval rows = window_.y.valid_taps(y);
    const Interval columns = window_.x.valid_taps(x);
    for (int row = rows.begin; row < rows.end; ++row) {
      for (int column = columns.begin; column < columns.end; column += most) {
        visit(std::ptrdiff_t{row} * window_.x.taps + column,
              band.input.row(window_.y.source(y, row)) + window_.x.source(x, column) * band.input.pixel_stride,
              std::min(most, columns.end - column));
      }
    }
  }

  template <class Sum>
  void store(const Band& band, int pixel, Interval channels, const Sum* sums) const {
    const Target first = band.target(output_, band.rows.begin, 0);
    auto* results = reinterpret_cast<std::int16_t*>(first.data + pixel * first.stride);
    for (int channel = channels.begin; channel < channels.end; ++channel)
      results[channel] = static_cast<std::int16_t>(quantization_.requantize_wide(*sums++ + bias_[channel], channel));
  }

  void run_depthwise(const Band& band) const {
    const int channels = output_.channels;
    auto* __restrict sums = reinterpret_cast<std::int32_t*>(band.scratch + sums_at_);
    for (int pixel = 0; pixel < band.rows.size() * output_.width; ++pixel) {
      std::fill_n(sums, channels, 0);
      for_each_tap(band, band.rows.begin + pixel / output_.width, pixel % output_.width, 1,
                   [&](std::ptrdiff_t tap, const std::byte* source, int /*count*/) {
                     const auto* values = reinterpret_cast<const std::int16_t*>(source);
                     const std::int8_t* weights = &weights_.as<std::int8_t>()[tap * channels];
                     for (int channel = 0; channel < channels; ++channel)
                       sums[channel] += values[channel] * weights[channel];
                   });
      store(band, pixel, {0, channels}, sums);
    }
  }

  void run_dense(const Band& band) const {
    const Panels& panels = panels_.value();  // NOLINT(*-unchecked-optional-access): all but a depthwise layer has them.
    const auto* sums = reinterpret_cast<const std::int32_t*>(band.scratch + sums_at_);
    auto* totals = reinterpret_cast<std::int64_t*>(band.scratch + totals_at_);
    std::array<const std::byte*, kInt16ChunkPixels> rows{};
    const int pixels = band.rows.size() * output_.width;
    const int adjacent =
        window_.x.dilation == 1 && band.input.pixel_stride == input_.pixel_bytes() ? window_.x.taps : 1;
    for (int first = 0; first < pixels; first += kInt16ChunkPixels) {
      const int count = std::min(kInt16ChunkPixels, pixels - first);
      for (int index = 0; index < count; ++index) {
        std::byte* row = band.scratch + rows_at_ + index * row_bytes_;
        rows[index] = row;
        std::fill_n(row, row_bytes_, std::byte{0});
        for_each_tap(band, band.rows.begin + (first + index) / output_.width, (first + index) % output_.width, adjacent,
                     [&](std::ptrdiff_t tap, const std::byte* source, int taps) {
                       std::copy_n(source, taps * input_.pixel_bytes(), row + tap * input_.pixel_bytes());
                     });
      }
      for (const Panel& panel : panels.list) {
        GemmCall call = panels.call(packed_, panel, panel);
        std::ptrdiff_t offset = 0;
        call.pixels = rows.data();
        call.pixel_count = count;
        call.run_offsets = &offset;
        call.run_count = 1;
        call.upcoming_bytes = 0;
        call.output = {band.scratch + sums_at_, std::ptrdiff_t{4} * panels.width};
        const int cells = count * panels.width;
        std::fill_n(totals, cells, 0);
        for (int run = 0; run < panels.runs;
             ++run, offset += std::ptrdiff_t{2} * run_length_, call.weights += panel.run_bytes) {
          panels.gemm.run(call);
          for (int cell = 0; cell < cells; ++cell) totals[cell] += sums[cell];
        }
        for (int index = 0; index < count; ++index)
          store(band, first + index, panel.channels, totals + std::ptrdiff_t{index} * panels.width);
      }
    }
  }

  bool is_depthwise_;
  const LinearQuantization& quantization_;
  Bytes weights_;
  std::vector<std::int64_t> bias_;
  Window window_;
  Frame input_{};
  Frame output_{};
  std::optional<Panels> panels_;
  const std::byte* packed_ = nullptr;
  int run_length_ = 0;
  std::ptrdiff_t row_bytes_ = 0;
  ScratchLayout scratch_;
  std::size_t rows_at_ = 0;
  std::size_t sums_at_ = 0;
  std::size_t totals_at_ = 0;
};

}  // namespace

std::optional<Layer> int16_layer(const NodeView& node, const Toolkit& toolkit) {
  const Tensor& weights = node.input(1);
  if (weights.type != DataType::kInt8 || !is_packable(weights) || (node.has_input(2) && !is_packable(node.input(2))) ||
      !has_wide_sums(node))
    return std::nullopt;
  const LinearQuantization& quantization = *linear_quantization(node, toolkit);
  const bool is_plain = node.op() == Op::FULLY_CONNECTED || weights.shape[3] == node.input(0).shape[3];
  const bool fits = node.op() != Op::DEPTHWISE_CONV_2D || element_count(weights.shape, 1, 3) <= kLongestRun;
  if (quantization.input_zero_point != 0 || quantization.weight_zero_point != 0 || !is_plain || !fits)
    return std::nullopt;
  return Int16Convolution::as_layer(std::make_shared<const Int16Convolution>(node, toolkit));
}

}  // namespace hone::cpu
