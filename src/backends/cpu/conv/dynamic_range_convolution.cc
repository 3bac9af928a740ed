// Convolutions with integer weights and float activations. A whole image has one scale.
//
// A plain CONV_2D quantises the rows that a band needs, with their padding, and multiplies integers. The weights of the
// depthwise, grouped and transposed ones are widened to floats, and the image is rounded to the steps that the
// reference multiplies.

#include <algorithm>

#include "backends/cpu/conv/linear_layers.h"
#include "backends/cpu/layers/layers.h"
#include "backends/cpu/packing/dynamic_range_weights.h"
#include "graph/extract.h"
#include "ops/reference/linear.h"
#include "ops/schema/registry.h"

namespace hone::cpu {
namespace {

Bytes real_weights(const Tensor& stored, int channel_axis) {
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
  return Bytes(std::move(values));
}

std::span<const float> image_of(const Band& band, const Frame& input) {
  return {reinterpret_cast<const float*>(band.input.data),
          static_cast<std::size_t>(input.height) * input.width * input.channels};
}

/// The same layer with float weights, in a graph of its own.
const Graph& with_real_weights(const NodeView& node, const Toolkit& toolkit) {
  return toolkit.once(node, "real weights", 0, [&, id = node.id()] {
    Graph graph = extract(node.graph(), {&id, 1}).graph;
    Tensor weights{.shape = node.input(1).shape, .data = Bytes::copy_of({})};
    weights.annotations.set(DeferredData{
        [stored = node.input(1), axis = linear_layout(node).channel_axis] { return real_weights(stored, axis); }});
    graph.nodes[0].inputs[1] = graph.add(std::move(weights));
    return graph;
  });
}

Layer rounding_layer(const NodeView& node, const Layer& real, const Toolkit& toolkit) {
  const Frame input = real.input;
  ScratchLayout scratch;
  scratch.add(static_cast<std::int64_t>(real.scratch_bytes));
  const std::size_t image_at = scratch.add(input.row_bytes() * input.height);
  const auto run = [=, &kernels = toolkit.kernels, asymmetric = has_asymmetric_input(node)](const Band& band) {
    const std::span<const float> image = image_of(band, input);
    const RowQuantization steps = row_quantization(image, asymmetric, kernels);
    quantize_row(image, steps, RowForm::kFloat, band.scratch + image_at, kernels);
    Band rounded = band;
    rounded.input.data = band.scratch + image_at;
    real.run(rounded);
  };
  return {.kernel = "dynamic-range",
          .input = real.input,
          .output = real.output,
          .cost = real.cost,
          .channel_step = real.channel_step,
          .scratch_bytes = scratch.size(),
          .run = run};
}

class DynamicRangeConvolution {
 public:
  DynamicRangeConvolution(const NodeView& node, const Window& window, const Toolkit& toolkit)
      : kernels_(toolkit.kernels),
        window_(window),
        input_(Frame::of_image(node.input(0))),
        output_(Frame::of_image(node.output())),
        padded_width_(padded_size(window.x)),
        asymmetric_(has_asymmetric_input(node)),
        weights_(DynamicRangeWeights::of(node, 0, matrix(node), node.output().elements() / output_.channels, toolkit)),
        run_offsets_(run_offsets()) {
    scratch_.add(static_cast<std::int64_t>(weights_.scratch_bytes()));
    image_at_ = scratch_.add(padded_size(window.y) * padded_width_ * pixel_bytes() + kRunSlackBytes);
  }

  static std::int64_t padded_size(const WindowAxis& axis) {
    return std::int64_t{axis.padding} + axis.input + axis.padding_after();
  }

  static Layer as_layer(const std::shared_ptr<const DynamicRangeConvolution>& self) {
    const Frame& output = self->output_;
    return {.kernel = "dynamic-range",
            .input = self->input_,
            .output = output,
            .takes_strided_output = true,
            .cost = self->weights_.cost(std::int64_t{output.images} * output.height * output.width),
            .channel_step = self->weights_.channel_step(),
            .prefers_channel_split = output.height * output.width <= QuantizedRows::kMost,
            .scratch_bytes = self->scratch_.size(),
            .run = [self](const Band& band) { self->run(band); }};
  }

 private:
  std::ptrdiff_t pixel_bytes() const { return std::ptrdiff_t{input_.channels} * weights_.step_bytes(); }
  /// Without dilation, a row of taps is one run.
  int taps_in_run() const { return window_.x.dilation == 1 ? window_.x.taps : 1; }

  WeightMatrix matrix(const NodeView& node) const {
    const int taps = window_.y.taps * window_.x.taps;
    return {output_.channels,       1, taps / taps_in_run(), taps_in_run() * input_.channels,
            taps * input_.channels, 1, DataType::kInt8,      node.input(1).data.data()};
  }

  std::vector<std::ptrdiff_t> run_offsets() const {
    std::vector<std::ptrdiff_t> offsets;
    for (std::ptrdiff_t y = 0; y < window_.y.taps; ++y) {
      for (std::ptrdiff_t x = 0; x < window_.x.taps; x += taps_in_run())
        offsets.push_back((y * window_.y.dilation * padded_width_ + x * window_.x.dilation) * pixel_bytes());
    }
    return offsets;
  }

  void pack_rows(const Band& band, const RowQuantization& steps) const {
    const std::ptrdiff_t row_bytes = padded_width_ * pixel_bytes();
    const auto zero = static_cast<std::byte>(weights_.stored_zero(steps));
    const std::size_t length = static_cast<std::size_t>(input_.width) * input_.channels;
    const Interval rows = window_.y.needs(band.rows);
    for (int y = rows.begin; y < rows.end; ++y) {
      std::byte* row = band.scratch + image_at_ + (y + window_.y.padding) * row_bytes;
      const bool is_inside = y >= 0 && y < input_.height;
      if (!is_inside || padded_width_ > input_.width) std::fill_n(row, row_bytes, zero);
      if (!is_inside) continue;
      quantize_row(image_of(band, input_).subspan(y * length, length), steps, weights_.form(),
                   row + window_.x.padding * pixel_bytes(), kernels_);
    }
  }

  void run(const Band& band) const {
    const RowQuantization steps = row_quantization(image_of(band, input_), asymmetric_, kernels_);
    pack_rows(band, steps);
    QuantizedRows rows{run_offsets_.data()};
    rows.sizes.fill(steps.size);
    rows.zeros.fill(static_cast<float>(weights_.stored_zero(steps)));
    const Target first = band.target(output_, band.rows.begin, 0);
    const Interval all{0, band.rows.size() * output_.width};
    const int chunks = divide_up(all.size(), QuantizedRows::kMost);
    int finished = band.rows.begin;
    for (int chunk = 0; chunk < chunks; ++chunk) {
      const Interval pixels = share(all, chunk, chunks);
      rows.count = pixels.size();
      int y = band.rows.begin + pixels.begin / output_.width;
      for (int index = 0, x = pixels.begin % output_.width; index < rows.count; ++index) {
        rows.starts[index] =
            band.scratch + image_at_ +
            (padded_width_ * y * window_.y.stride + std::ptrdiff_t{x} * window_.x.stride) * pixel_bytes();
        if (++x < output_.width) continue;
        x = 0;
        ++y;
      }
      weights_.multiply(rows, band.channels, {first.data + pixels.begin * first.stride, first.stride}, band.scratch);
      if (y > finished) band.finish(output_, {std::exchange(finished, y), y});
    }
  }

  const KernelTable& kernels_;
  Window window_;
  Frame input_;
  Frame output_;
  std::int64_t padded_width_;
  bool asymmetric_;
  const DynamicRangeWeights& weights_;
  std::vector<std::ptrdiff_t> run_offsets_;
  ScratchLayout scratch_;
  std::size_t image_at_ = 0;
};

}  // namespace

Layer dynamic_range_convolution_layer(const NodeView& node, const Toolkit& toolkit) {
  // A huge dilation would make the image mostly padding.
  constexpr std::int64_t kMostPadding = 256;
  const Window window = Window::of(node);
  const Shape& weights = node.input(1).shape;
  const auto fits = [](const WindowAxis& axis) {
    return DynamicRangeConvolution::padded_size(axis) - axis.input <= kMostPadding;
  };
  const bool is_plain = node.op() == Op::CONV_2D && weights[3] == node.input(0).shape[3] &&
                        element_count(weights, 1, 4) <= DynamicRangeWeights::kMaxDepth && fits(window.y) &&
                        fits(window.x);
  if (is_plain)
    return DynamicRangeConvolution::as_layer(std::make_shared<const DynamicRangeConvolution>(node, window, toolkit));
  const LinearLayer linear =
      LinearLayer::of_convolution({with_real_weights(node, toolkit), 0}, window, node.input(0).shape, toolkit);
  const std::optional<Layer> depthwise = depthwise_layer(linear, toolkit);
  return rounding_layer(node, depthwise ? *depthwise : dense_layer(linear, toolkit), toolkit);
}

std::optional<Layer> dynamic_range_transposed_layer(const NodeView& node, const Toolkit& toolkit) {
  const std::optional<Layer> real =
      transposed_convolution_layer(node, NodeView(with_real_weights(node, toolkit), 0).input(1), toolkit);
  return real ? std::optional(rounding_layer(node, *real, toolkit)) : std::nullopt;
}

}  // namespace hone::cpu
