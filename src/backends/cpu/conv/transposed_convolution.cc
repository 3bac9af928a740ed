// TRANSPOSE_CONV as one ordinary convolution for each phase of the output: the pixels whose row and column leave the
// same remainders by the strides all meet the same taps, so no product is spent on the gaps between inputs.

#include <algorithm>

#include "backends/cpu/layers/layers.h"
#include "graph/extract.h"

namespace hone::cpu {
namespace {

/// Beyond this, most phases have no tap at all.
constexpr int kMostPhases = 256;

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
  for (int channel = 0; channel < weights.shape[0]; ++channel) {
    for (int row = y.first_tap; row >= 0; row -= whole.y.stride) {
      for (int column = x.first_tap; column >= 0; column -= whole.x.stride, target += tap_bytes) {
        if (row >= whole.y.taps || column >= whole.x.taps) continue;
        std::copy_n(weights.data.data() + ((channel * whole.y.taps + row) * whole.x.taps + column) * tap_bytes,
                    tap_bytes, target);
      }
    }
  }
  return Bytes(std::move(result));
}

Layer phase_layer(const NodeView& node, const Window& whole, int row, int column, Toolkit toolkit) {
  const PhaseAxis y = PhaseAxis::of(whole.y, node.input(2).shape[1], row);
  const PhaseAxis x = PhaseAxis::of(whole.x, node.input(2).shape[2], column);
  const NodeId id = node.id();
  Graph alone = extract(node.graph(), {&id, 1}).graph;
  Node& conv = alone.nodes[0];
  conv.op = Op::CONV_2D;
  conv.inputs = {conv.inputs[2], conv.inputs[1], node.has_input(3) ? conv.inputs[3] : kNoTensor};
  Tensor weights = node.input(1);
  weights.data = phase_weights(weights, whole, y, x);
  weights.shape = {weights.shape[0], y.window.taps, x.window.taps, weights.shape[3]};
  conv.inputs[1] = alone.add(std::move(weights));
  Shape& output = alone.tensors[conv.outputs[0]].shape;
  output = {output[0], y.window.output, x.window.output, output[3]};
  toolkit.part = fmt::format("{}+{},{}+{}", row, whole.y.padding, column, whole.x.padding);
  return convolution_layer({alone, 0}, {y.window, x.window}, toolkit);
}

}  // namespace

std::optional<Layer> transposed_convolution_layer(const NodeView& node, const Toolkit& toolkit) {
  const Frame output = Frame::of_image(node.output());
  const Window whole = Window::slide(node, node.output().shape, node.input(1).shape[1], node.input(1).shape[2]);
  const int rows = std::min(whole.y.stride, output.height);
  const int columns = std::min(whole.x.stride, output.width);
  if (std::int64_t{rows} * columns > kMostPhases) return std::nullopt;

  Layer layer{
      .kernel = "gemm", .input = Frame::of_image(node.input(2)), .output = output, .takes_strided_output = true};
  std::vector<Layer> phases;
  for (int phase = 0; phase < rows * columns; ++phase) {
    const Layer& added = phases.emplace_back(phase_layer(node, whole, phase / columns, phase % columns, toolkit));
    layer.cost += added.cost;
    layer.scratch_bytes = std::max(layer.scratch_bytes, added.scratch_bytes);
  }
  layer.run = [phases = std::move(phases), output, whole, columns](const Band& band) {
    const Epilogue none;
    for (int y = band.rows.begin; y < band.rows.end; ++y) {
      const int row = y / whole.y.stride;
      for (int column = 0; column < columns; ++column) {
        // With a row stride of 0, the phase's one row is this one.
        const Rows<std::byte> target{band.output.row(y) + column * band.output.pixel_stride,
                                     band.output.pixel_stride * whole.x.stride, 0, 1};
        phases[y % whole.y.stride * columns + column].run(
            {band.input, target, band.image, {row, row + 1}, band.channels, none, band.operands, band.scratch});
      }
      band.finish(output, {y, y + 1});
    }
  };
  return layer;
}

}  // namespace hone::cpu
