// Float depthwise convolutions with one output for each input channel, read where they lie.

#include "backends/cpu/conv/depthwise_weights.h"
#include "backends/cpu/conv/linear_layers.h"

namespace hone::cpu {

namespace {

/// A vector of weights as pack_depthwise() gives them, but for the last channels; nothing if those fill no vector.
std::vector<float> last_vector(const float* weights, int channels, std::ptrdiff_t rows, int lanes) {
  std::vector<float> last;
  for (std::ptrdiff_t row = 0; row < rows && channels > lanes && channels % lanes != 0; ++row) {
    for (int channel = channels - lanes; channel < channels; ++channel)
      last.push_back(weights[(channel / lanes * rows + row) * lanes + channel % lanes]);
  }
  return last;
}

class FloatDepthwise {
 public:
  FloatDepthwise(const LinearLayer& linear, const Toolkit& toolkit)
      : is_thin_(linear.output.channels < toolkit.kernels.lanes && toolkit.kernels.half_depthwise != nullptr),
        kernel_(is_thin_ ? toolkit.kernels.half_depthwise : toolkit.kernels.depthwise),
        window_(linear.window),
        output_(linear.output),
        clamp_(linear.clamp()),
        weights_(pack_depthwise(linear, lanes(toolkit), toolkit)),
        last_(last_vector(weights_, output_.channels, linear.taps() + 1, lanes(toolkit))) {}

  void run_rows(const Band& band) const {
    auto* rows = reinterpret_cast<const std::byte**>(band.scratch);
    for (int y = band.rows.begin; y < band.rows.end; ++y) {
      for (int tap = 0; tap < window_.y.taps; ++tap) {
        const int source = window_.y.source(y, tap);
        rows[tap] = source >= 0 && source < window_.y.input ? input_row(band, source) : nullptr;
      }
      convolve(band, {rows, static_cast<std::size_t>(window_.y.taps)}, row_window(window_.x), {y, y + 1});
    }
  }

  /// A sequence that is stored as one column is done as one row, since tiles lie along rows.
  void run_column(const Band& band) const {
    constexpr int kMostSteps = 64;
    const std::byte* row = input_row(band, 0);
    const int pieces = divide_up(band.rows.size(), kMostSteps);
    for (int piece = 0; piece < pieces; ++piece) {
      const Interval steps = share(band.rows, piece, pieces);
      RowWindow along = row_window(window_.y);
      along.output_width = steps.size();
      along.padding -= steps.begin * along.stride;
      convolve(band, {&row, 1}, along, steps);
    }
  }

 private:
  int lanes(const Toolkit& toolkit) const { return toolkit.kernels.lanes / (is_thin_ ? 2 : 1); }

  static const std::byte* input_row(const Band& band, int y) {
    return band.input.row(y) + band.channels.begin * sizeof(float);
  }

  void convolve(const Band& band, std::span<const std::byte* const> rows, const RowWindow& along,
                Interval outputs) const {
    const std::ptrdiff_t first = band.channels.begin;
    kernel_({rows.data(), static_cast<int>(rows.size()), band.input.pixel_stride, along, band.channels.size(),
             weights_ + first * (window_.y.taps * window_.x.taps + 1), last_.data(),
             band.target(output_, outputs.begin, band.channels.begin), clamp_});
    band.finish(output_, outputs);
  }

  bool is_thin_;
  void (*kernel_)(const DepthwiseCall&);
  Window window_;
  Frame output_;
  FloatClamp clamp_;
  const float* weights_;
  std::vector<float> last_;
};

}  // namespace

Layer float_depthwise_layer(const LinearLayer& linear, const Toolkit& toolkit) {
  Layer layer = linear.layer("depthwise", toolkit.kernels.lanes / 2.0);
  layer.channel_step = static_cast<int>(kBufferAlignment);
  layer.least_rows = 1;
  layer.scratch_bytes = linear.window.y.taps * sizeof(void*);
  const WindowAxis& x = linear.window.x;
  const bool is_column = x.input == 1 && x.output == 1 && x.taps == 1 && x.padding == 0;
  if (is_column) layer.rows = std::nullopt;
  layer.run = [self = FloatDepthwise(linear, toolkit), is_column](const Band& band) {
    is_column ? self.run_column(band) : self.run_rows(band);
  };
  return layer;
}

}  // namespace hone::cpu
