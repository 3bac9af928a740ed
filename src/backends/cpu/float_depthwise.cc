// Float depthwise convolutions with one output for each input channel, read where they lie.

#include "backends/cpu/depthwise_weights.h"
#include "backends/cpu/linear_layers.h"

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

}  // namespace

Layer float_depthwise_layer(const LinearLayer& linear, const Toolkit& toolkit) {
  const float* weights = pack_depthwise(linear, toolkit.kernels.lanes, toolkit);
  Layer layer = linear.layer("depthwise", toolkit.kernels.lanes / 2.0);
  layer.channel_step = static_cast<int>(kBufferAlignment);
  layer.scratch_bytes = linear.window.y.taps * sizeof(void*);
  layer.run = [kernel = toolkit.kernels.depthwise, weights, window = linear.window, output = linear.output,
               clamp = linear.clamp(),
               last = last_vector(weights, linear.output.channels, linear.taps() + 1, toolkit.kernels.lanes)](
                  const Band& band) {
    auto* rows = reinterpret_cast<const std::byte**>(band.scratch);
    const std::ptrdiff_t first = band.channels.begin;
    for (int y = band.rows.begin; y < band.rows.end; ++y) {
      for (int tap = 0; tap < window.y.taps; ++tap) {
        const int source = window.y.source(y, tap);
        rows[tap] = source >= 0 && source < window.y.input ? band.input.row(source) + 4 * first : nullptr;
      }
      kernel({rows, window.y.taps, band.input.pixel_stride, row_window(window.x), band.channels.size(),
              weights + first * (window.y.taps * window.x.taps + 1), last.data(),
              band.target(output, y, band.channels.begin), clamp});
      band.finish(output, {y, y + 1});
    }
  };
  return layer;
}

}  // namespace hone::cpu
