// Convolutions with integer weights and float activations, on the float kernels: the weights are widened once, and
// each image is first rounded to the 8-bit steps that the reference multiplies.

#include "backends/cpu/layers.h"
#include "graph/extract.h"
#include "ops/linear.h"

namespace hone::cpu {
namespace {

Tensor real_weights(const Tensor& stored, int channel_axis) {
  const WeightScales scales(stored, channel_axis);
  std::vector<std::int8_t> steps(stored.elements());
  if (stored.type == DataType::kInt4) {
    unpack_int4(stored.data.data(), 0, steps);
  } else {
    std::ranges::copy(stored.data.as<std::int8_t>(), steps.begin());
  }
  const std::int64_t run = element_count(stored.shape, channel_axis + 1, 4);
  std::vector<float> values(steps.size());
  for (std::int64_t index = 0; index < std::ssize(values); ++index) {
    values[index] =
        static_cast<float>(steps[index]) * scales.at(static_cast<int>(index / run % stored.shape[channel_axis]));
  }
  return make_constant(stored.name, stored.shape, std::move(values));
}

}  // namespace

Layer hybrid_convolution_layer(const NodeView& node, const Toolkit& toolkit) {
  const NodeId id = node.id();
  Graph alone = extract(node.graph(), {&id, 1}).graph;
  alone.nodes[0].inputs[1] = alone.add(real_weights(node.input(1), node.op() == Op::CONV_2D ? 0 : 3));
  const Window window = Window::of(node);
  const std::optional<Layer> depthwise = depthwise_layer({alone, 0}, window, toolkit);
  const Layer real = depthwise ? *depthwise : convolution_layer({alone, 0}, window, toolkit);

  const auto count = static_cast<std::size_t>(element_count(node.input(0).shape, 1, 4));
  ScratchLayout scratch;
  scratch.add(static_cast<std::int64_t>(real.scratch_bytes));
  const std::size_t steps_at = scratch.add(static_cast<std::int64_t>(count * sizeof(std::int16_t)));
  const std::size_t image_at = scratch.add(static_cast<std::int64_t>(count * sizeof(float)));
  Layer layer = real;
  layer.kernel = "hybrid";
  layer.scratch_bytes = scratch.size();
  layer.run = [=, asymmetric = has_asymmetric_input(node)](const Band& band) {
    auto* steps = reinterpret_cast<std::int16_t*>(band.scratch + steps_at);
    auto* image = reinterpret_cast<float*>(band.scratch + image_at);
    const float step = quantize_input({reinterpret_cast<const float*>(band.input.data), count}, asymmetric, steps);
    for (std::size_t index = 0; index < count; ++index) image[index] = static_cast<float>(steps[index]) * step;
    Band rounded = band;
    rounded.input.data = band.scratch + image_at;
    real.run(rounded);
  };
  return layer;
}

}  // namespace hone::cpu
