#include "backends/cpu/conv/linear_layer.h"

#include <algorithm>

#include "backends/cpu/packing/float_matrix.h"
#include "backends/cpu/packing/int8_coding.h"
#include "ops/schema/option_keys.h"

namespace hone::cpu {

const LinearQuantization* linear_quantization(const NodeView& node, const Toolkit& toolkit) {
  if (node.output().type == DataType::kFloat32) return nullptr;
  return &toolkit.once(node, "quantization", 0, [&] { return LinearQuantization(node); });
}

Window as_column(const Window& window) {
  const auto& [y, x] = window;
  return y.input == 1 && y.output == 1 && y.taps == 1 && y.padding == 0 && x.output > 1 && x.input > 1 ? Window{x, {}}
                                                                                                       : window;
}

LinearLayer LinearLayer::of_convolution(const NodeView& node, const Window& window, const Shape& image,
                                        const Toolkit& toolkit) {
  const bool is_depthwise = node.op() == Op::DEPTHWISE_CONV_2D;
  const Shape& weights = node.input(1).shape;
  const auto bytes = static_cast<int>(element_size(node.output().type));
  return {node,
          window,
          {image[0], window.y.input, window.x.input, image[3], bytes},
          {image[0], window.y.output, window.x.output, weights[is_depthwise ? 3 : 0], bytes},
          is_depthwise ? 1 : weights[3],
          linear_quantization(node, toolkit)};
}

LinearLayer LinearLayer::of_fully_connected(const NodeView& node, const Toolkit& toolkit) {
  const Shape& weights = node.input(1).shape;
  const auto rows = static_cast<int>(node.output().elements() / weights[0]);
  const auto element_bytes = static_cast<int>(element_size(node.output().type));
  return {node,
          {.y = {.input = rows, .output = rows}},
          {1, rows, 1, weights[1], element_bytes},
          {1, rows, 1, weights[0], element_bytes},
          weights[1],
          linear_quantization(node, toolkit)};
}

int LinearLayer::weight_zero() const {
  return quantization ? int8_input(node.input(1).type, quantization->weight_zero_point).zero : 0;
}

bool LinearLayer::takes_int8(const KernelTable& kernels) const {
  return quantization != nullptr && kernels.gemm_int8.run != nullptr && (weight_zero() == 0 || groups() == 1);
}

Int8Input LinearLayer::input_bytes() const {
  return quantization ? int8_input(node.output().type, quantization->input_zero_point) : Int8Input{};
}

FloatClamp LinearLayer::clamp() const { return float_clamp(node.option(opt::activation)); }

WeightMatrix LinearLayer::weights(int taps_per_run) const {
  const bool channels_innermost = node.op() == Op::DEPTHWISE_CONV_2D;
  return {.channels = output.channels,
          .groups = groups(),
          .runs = taps() / taps_per_run,
          .run_length = taps_per_run * depth,
          .channel_stride = channels_innermost ? 1 : taps() * depth,
          .value_stride = channels_innermost ? output.channels : 1,
          .type = node.input(1).type,
          .zero_point = quantization ? quantization->weight_zero_point : 0,
          .bias = node.has_input(2) ? node.input(2).data.data() : nullptr};
}

const PackedPanels& LinearLayer::pack(const char* layout, const WeightMatrix& matrix, Operand operand,
                                      const Toolkit& toolkit, int vectors) const {
  // A resize can change all three.
  const std::int64_t form = (std::int64_t{matrix.groups} << 32 | matrix.runs) * 8 + static_cast<int>(operand);
  return toolkit.once(node, layout, form, [&] {
    PackedPanels packed{{matrix, operand, toolkit.kernels, vectors}};
    const auto pack_as_stored = [&](std::byte* target) {
      Bytes stored;
      const FloatMatrix floats = FloatMatrix::of(node.input(1), stored);
      WeightMatrix strided = matrix.with(floats.data);
      strided.channel_stride = static_cast<int>(floats.channel_stride);
      strided.value_stride = static_cast<int>(floats.value_stride);
      packed.panels.pack(strided, target);
      stored.release_pages();
    };
    const bool is_copied = operand == Operand::kFloat && node.op() == Op::FULLY_CONNECTED;
    packed.data = is_copied ? toolkit.weights.get(toolkit.key(node, layout, ~form), packed.panels.bytes, pack_as_stored)
                            : toolkit.pack(node, layout, ~form, packed.panels.bytes,
                                           [&](const std::byte* values, std::byte* target) {
                                             packed.panels.pack(matrix.with(values), target);
                                           });
    if (matrix.byte_shift != 0) packed.share.emplace(matrix, toolkit.kernels);
    return packed;
  });
}

const Requantizer* LinearLayer::requantizer(const Toolkit& toolkit) const {
  if (quantization == nullptr) return nullptr;
  return &toolkit.once(node, "requantizer", 0,
                       [&] { return Requantizer(*quantization, node.output().type, toolkit.kernels); });
}

Layer LinearLayer::layer(std::string kernel, double products) const {
  const std::int64_t weights = node.input(1).elements();
  // Threads that share out channels must swap their inputs. Measured on two cores of a Zen 5, where 8 to 16 are alike.
  constexpr int kLeastChannelsPerPixel = 12;
  // A matrix times one row waits for memory, about as long as four rows would compute.
  const double multiply_adds =
      static_cast<double>(output.images * std::max<std::int64_t>(pixels(), 4)) * static_cast<double>(weights);
  return {.kernel = std::move(kernel),
          .input = input,
          .output = output,
          .rows = window.y,
          .takes_strided_output = true,
          .least_rows = least_rows(),
          .cost = static_cast<std::int64_t>(std::min(multiply_adds / products, 0x1p62)),
          .weight_bytes = weights * output.element_bytes,
          // By this rule a depthwise layer is split as the layer that feeds it, so its input stays with its core.
          .prefers_channel_split =
              std::int64_t{output.channels} * (depth > 1 ? taps() : 1) > kLeastChannelsPerPixel * pixels()};
}

}  // namespace hone::cpu
