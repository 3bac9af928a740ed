// TRANSPOSE_CONV as one ordinary convolution for each phase of the output: the pixels whose row and column leave the
// same remainders by the strides all meet the same taps, so no product is spent on the gaps between inputs.

#include <algorithm>

#include "backends/cpu/conv/linear_layers.h"
#include "backends/cpu/layers/layers.h"
#include "graph/extract.h"

namespace hone::cpu {
namespace {

/// Beyond this, most phases have no tap at all.
constexpr int kMostPhases = 256;
constexpr int kColumnPixels = 96;

struct PhaseAxis {
  WindowAxis window;
  /// Where the window's first tap lies in the layer's weights. The others lie a stride apart, downwards.
  int first_tap;

  /// `whole` slides over the output, as the convolution that this layer transposes would.
  static PhaseAxis of(const WindowAxis& whole, int input, int phase) {
    const int lowest_tap = (phase + whole.padding) % whole.stride;
    const int lead = (phase + whole.padding) / whole.stride;
    // Taps past the weights are zeros, which keep the padding from going negative.
    const int taps = std::max(divide_up(std::max(whole.taps - lowest_tap, 0), whole.stride), lead + 1);
    return {{.input = input,
             .output = divide_up(whole.input - phase, whole.stride),
             .taps = taps,
             .padding = taps - 1 - lead},
            lowest_tap + (taps - 1) * whole.stride};
  }
};

Bytes phase_weights(const Tensor& weights, const Window& whole, const PhaseAxis& y, const PhaseAxis& x) {
  const std::size_t tap_bytes = weights.shape[3] * element_size(weights.type);
  const auto zero = static_cast<std::byte>(weights.type == DataType::kUInt8 ? weights.zero_point() : 0);
  std::vector<std::byte> result(tap_bytes * weights.shape[0] * y.window.taps * x.window.taps, zero);
  std::byte* target = result.data();
  const Bytes stored = data_of(weights);
  for (int channel = 0; channel < weights.shape[0]; ++channel) {
    for (int row = y.first_tap; row >= 0; row -= whole.y.stride) {
      for (int column = x.first_tap; column >= 0; column -= whole.x.stride, target += tap_bytes) {
        if (row >= whole.y.taps || column >= whole.x.taps) continue;
        std::copy_n(stored.data() + ((channel * whole.y.taps + row) * whole.x.taps + column) * tap_bytes, tap_bytes,
                    target);
      }
    }
  }
  return Bytes(std::move(result));
}

/// The phase as a CONV_2D in a graph of its own, of which only the weights have their shape.
Graph phase_graph(const NodeView& node, const Tensor& stored, const Window& whole, const PhaseAxis& y,
                  const PhaseAxis& x) {
  const NodeId id = node.id();
  Graph alone = extract(node.graph(), {&id, 1}).graph;
  Tensor weights{.type = stored.type,
                 .shape = {stored.shape[0], y.window.taps, x.window.taps, stored.shape[3]},
                 .quantization = stored.quantization,
                 .data = Bytes::copy_of({})};
  weights.annotations.set(DeferredData{[=] { return phase_weights(stored, whole, y, x); }});
  Node& conv = alone.nodes[0];
  conv.op = Op::CONV_2D;
  conv.inputs = {conv.inputs[2], alone.add(std::move(weights)), node.has_input(3) ? conv.inputs[3] : kNoTensor};
  return alone;
}

Layer phase_layer(const NodeView& node, const Tensor& weights, const Window& whole, const Frame& input, int row,
                  int column, Toolkit toolkit) {
  const PhaseAxis y = PhaseAxis::of(whole.y, input.height, row);
  const PhaseAxis x = PhaseAxis::of(whole.x, input.width, column);
  // The output's size can change the padding, and with it the taps of each phase.
  toolkit.part = (std::int64_t{y.first_tap} << 31 | x.first_tap) * 2 + (input.height != node.input(2).shape[1] ? 1 : 0);
  const Graph& alone = toolkit.once(node, "phase", 0, [&] { return phase_graph(node, weights, whole, y, x); });
  return dense_layer(LinearLayer::of_convolution({alone, 0}, {y.window, x.window}, node.input(2).shape, toolkit),
                     toolkit);
}

}  // namespace

std::optional<Layer> transposed_convolution_layer(const NodeView& node, const Tensor& weights, const Toolkit& toolkit) {
  const Window stated = Window::slide(node, node.output().shape, node.input(1).shape[1], node.input(1).shape[2]);
  const Window whole = node.input(2).shape[1] == 1 && node.input(2).shape[2] > 1 ? as_column(stated) : stated;
  Layer layer{.kernel = "gemm",
              .input = Frame::of_image(node.input(2)),
              .output = Frame::of_image(node.output()),
              .takes_strided_output = true};
  if (whole.y.input != stated.y.input) {
    for (Frame* frame : {&layer.input, &layer.output}) std::swap(frame->height, frame->width);
  }
  const int rows = std::min(whole.y.stride, layer.output.height);
  const int columns = std::min(whole.x.stride, layer.output.width);
  if (std::int64_t{rows} * columns > kMostPhases) return std::nullopt;

  std::vector<Layer> phases;
  for (int phase = 0; phase < rows * columns; ++phase) {
    const Layer& added =
        phases.emplace_back(phase_layer(node, weights, whole, layer.input, phase / columns, phase % columns, toolkit));
    layer.cost += added.cost;
    layer.scratch_bytes = std::max(layer.scratch_bytes, added.scratch_bytes);
  }
  // In a column, the rows of one phase are evenly spaced pixels, so it does many at once.
  const int chunk = layer.output.width == 1 ? rows * kColumnPixels : 1;
  layer.run = [phases = std::move(phases), output = layer.output, whole, rows, columns, chunk](const Band& band) {
    const Epilogue none;
    const std::ptrdiff_t step = band.output.pixel_stride * (chunk > 1 ? whole.y.stride : whole.x.stride);
    for (int top = band.rows.begin; top < band.rows.end; top += chunk) {
      const int end = std::min(top + chunk, band.rows.end);
      for (int y = top; y < std::min(top + rows, end); ++y) {
        const Interval own{y / whole.y.stride, y / whole.y.stride + divide_up(end - y, whole.y.stride)};
        for (int column = 0; column < columns; ++column) {
          const Rows<std::byte> target{band.output.row(y) + column * band.output.pixel_stride - own.begin * step, step,
                                       step, own.end};
          phases[y % whole.y.stride * columns + column].run(
              {band.input, target, band.image, own, band.channels, none, band.operands, band.scratch});
        }
      }
      band.finish(output, {top, end});
    }
  };
  return layer;
}

}  // namespace hone::cpu
