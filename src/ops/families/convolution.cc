// CONV_2D (weights OHWI), DEPTHWISE_CONV_2D (1HWO) and TRANSPOSE_CONV (OHWI).

#include "ops/layout/window.h"
#include "ops/reference/linear_per_channel.h"
#include "ops/schema/operator.h"
#include "ops/schema/option_keys.h"

namespace hone {
namespace {

using namespace types;

const Shape& filter_shape(const ShapeContext& context) {
  const Shape& filter = context.shape(1, 4);
  require(element_count(filter) != 0, "its weights are empty");
  return filter;
}

Shapes slid_shape(const ShapeContext& context, std::int32_t channels) {
  const Shape& image = context.shape(0, 4);
  const Shape& filter = context.shape(1);
  check_bias(context, 2, channels);
  if (filter[1] == kUnknownSize || filter[2] == kUnknownSize) return {{image[0], kUnknownSize, kUnknownSize, channels}};
  const Window window = Window::slide(context, image, filter[1], filter[2]);
  return {{image[0], window.y.output, window.x.output, channels}};
}

/// Input channels beyond the filter's depth mean groups.
Shapes conv_shape(const ShapeContext& context) {
  const std::int32_t depth = context.shape(0, 4)[3];
  const Shape& filter = filter_shape(context);
  if (depth != kUnknownSize && is_known(filter)) {
    require(depth > 0 && depth % filter[3] == 0 && filter[0] % (depth / filter[3]) == 0,
            "an input of {} channels does not fit weights of shape {}", depth, to_string(filter));
  }
  return slid_shape(context, filter[0]);
}

Shapes depthwise_shape(const ShapeContext& context) {
  const std::int32_t depth = context.shape(0, 4)[3];
  const Shape& filter = filter_shape(context);
  if (depth != kUnknownSize && is_known(filter)) {
    require(filter[0] == 1 && depth > 0 && filter[3] % depth == 0,
            "an input of {} channels does not fit weights of shape {}", depth, to_string(filter));
  }
  return slid_shape(context, filter[3]);
}

Shapes transposed_shape(const ShapeContext& context) {
  const Shape& image = context.shape(2, 4);
  const Shape& filter = filter_shape(context);
  unify_sizes(image[3], filter[3], "the channels of the input and of the weights");
  check_bias(context, 3, filter[0]);
  const auto sizes = context.ints(0);
  if (!sizes) return {{image[0], kUnknownSize, kUnknownSize, filter[0]}};
  require(sizes->size() == 4, "its output shape has {} sizes, not 4", sizes->size());
  return {{unify_sizes(image[0], to_size((*sizes)[0]), "the batches of the input and of the output shape"),
           to_size((*sizes)[1]), to_size((*sizes)[2]),
           unify_sizes(filter[0], to_size((*sizes)[3]), "the channels of the weights and of the output shape")}};
}

/// Both kinds of convolution: output channel `o` sums `depth` input channels, from (o / outputs_per_group) * depth.
struct Grouping {
  int depth;
  int outputs_per_group;
  int weight_channel_stride;
  int weight_tap_stride;
};

template <class Linear>
Kernel convolve(const NodeView& node, const Grouping& grouping) {
  return [linear = Linear(node), unpack = WeightsFor<Linear>(node), window = Window::of(node), grouping,
          batches = node.input(0).shape[0], in_channels = node.input(0).shape[3],
          out_channels = node.output().shape[3]](const Operands& io) mutable {
    const auto* weights = static_cast<const typename Linear::Weight*>(unpack(io.inputs[1]));
    const auto sum_window = [&](const typename Linear::Input* image, const typename Linear::Weight* filter, int y,
                                int x) {
      const Interval rows = window.y.valid_taps(y);
      const Interval columns = window.x.valid_taps(x);
      typename Linear::Sum sum = 0;
      for (int row = rows.begin; row < rows.end; ++row) {
        for (int column = columns.begin; column < columns.end; ++column) {
          const auto* pixel =
              &image[(window.y.source(y, row) * window.x.input + window.x.source(x, column)) * in_channels];
          const auto* tap = &filter[(row * window.x.taps + column) * grouping.weight_tap_stride];
          for (int channel = 0; channel < grouping.depth; ++channel)
            sum += linear.product(pixel[channel], tap[channel]);
        }
      }
      return sum;
    };

    auto* output = io.out<typename Linear::Output>();
    for (int batch = 0; batch < batches; ++batch) {
      const auto* image =
          linear.input(io.in<typename Linear::Stored>(0) + batch * window.y.input * window.x.input * in_channels);
      for (int y = 0; y < window.y.output; ++y) {
        for (int x = 0; x < window.x.output; ++x) {
          for (int channel = 0; channel < out_channels; ++channel) {
            const auto sum = sum_window(&image[channel / grouping.outputs_per_group * grouping.depth],
                                        &weights[channel * grouping.weight_channel_stride], y, x);
            *output++ = linear.finish(sum, io.in<void>(2), channel);
          }
        }
      }
    }
  };
}

template <class Linear>
Kernel conv(const NodeView& node) {
  const Shape& filter = node.input(1).shape;
  const int groups = node.input(0).shape[3] / filter[3];
  return convolve<Linear>(node, {filter[3], filter[0] / groups, filter[1] * filter[2] * filter[3], filter[3]});
}

template <class Linear>
Kernel depthwise(const NodeView& node) {
  const int channels = node.input(1).shape[3];
  return convolve<Linear>(node, {1, channels / node.input(0).shape[3], 1, channels});
}

/// The input position whose window puts `tap` on an output position, or -1. `axis` slides over the output.
int transposed_source(const WindowAxis& axis, int out, int tap, int input_size) {
  const int distance = out + axis.padding - tap;
  return distance >= 0 && distance % axis.stride == 0 && distance / axis.stride < input_size ? distance / axis.stride
                                                                                             : -1;
}

template <class Linear>
Kernel transposed(const NodeView& node) {
  const Shape& filter = node.input(1).shape;
  return [linear = Linear(node), unpack = WeightsFor<Linear>(node),
          window = Window::slide(node, node.output().shape, filter[1], filter[2]), in = node.input(2).shape,
          out = node.output().shape](const Operands& io) mutable {
    const auto* weights = static_cast<const typename Linear::Weight*>(unpack(io.inputs[1]));
    const auto sum_taps = [&](const typename Linear::Input* image, int y, int x, int channel) {
      typename Linear::Sum sum = 0;
      for (int row = window.y.taps - 1; row >= 0; --row) {
        const int from_y = transposed_source(window.y, y, row, in[1]);
        for (int column = window.x.taps - 1; from_y >= 0 && column >= 0; --column) {
          const int from_x = transposed_source(window.x, x, column, in[2]);
          if (from_x < 0) continue;
          const auto* pixel = &image[(from_y * in[2] + from_x) * in[3]];
          const auto* tap = &weights[((channel * window.y.taps + row) * window.x.taps + column) * in[3]];
          for (int depth = 0; depth < in[3]; ++depth) sum += linear.product(pixel[depth], tap[depth]);
        }
      }
      return sum;
    };

    auto* output = io.out<typename Linear::Output>();
    for (int batch = 0; batch < out[0]; ++batch) {
      const auto* image = linear.input(io.in<typename Linear::Stored>(2) + batch * in[1] * in[2] * in[3]);
      for (int pixel = 0; pixel < out[1] * out[2]; ++pixel) {
        for (int channel = 0; channel < out[3]; ++channel) {
          *output++ = linear.finish(sum_taps(image, pixel / out[2], pixel % out[2], channel), io.in<void>(3), channel);
        }
      }
    }
  };
}

/// Every pixel of `image` meets every weight once.
std::int64_t pixels_times_weights(const Tensor& image, const Tensor& weights) {
  return element_count(image.shape, 0, 3) * weights.elements();
}

std::int64_t conv_multiply_adds(const NodeView& node) { return pixels_times_weights(node.output(), node.input(1)); }

bool is_hybrid_by_channel(const NodeView& node) {
  return node.output().type == DataType::kFloat32 && node.input(1).quantization.scales.size() > 1;
}

bool states_bias_type(const NodeView& node) {
  return node.output().type == DataType::kInt16 && node.option(opt::quantized_bias_type) != DataType::kFloat32;
}

int conv_version(const NodeView& node) {
  if (states_bias_type(node)) return 8;
  // Where only the run gives the image's rank, the shape rule has not seen these yet.
  const Shape& image = node.input(0).shape;
  const Shape& weights = node.input(1).shape;
  if (image.size() == 4 && weights.size() == 4 && image[3] != weights[3]) return 6;
  return is_hybrid_by_channel(node) ? 5 : 1;
}

}  // namespace

[[gnu::cold]] std::vector<Operator> convolution_operators() {
  using Int8 = QuantizedLinear<std::int8_t>;
  using UInt8 = QuantizedLinear<std::uint8_t>;
  using Int16 = QuantizedLinear<std::int16_t, std::int8_t>;
  // Only ONE has these.
  using AllInt16 = QuantizedLinear<std::int16_t>;
  return {
      {.code = Op::CONV_2D,
       .options = {1,
                   {{0, opt::padding},
                    {1, opt::stride_w},
                    {2, opt::stride_h},
                    {3, opt::activation},
                    {4, opt::dilation_w},
                    {5, opt::dilation_h},
                    {6, opt::quantized_bias_type}},
                   false,
                   "padding+1 ... quantized_bias_type:type@8"},
       .inputs = {2, 3},
       .shape = conv_shape,
       .variants = {{{f32}, {f32}, 1, conv<FloatLinear>},
                    {{u8, u8, i32}, {u8}, 1, by_granularity<conv<UInt8>, conv<LinearPerChannel>>},
                    {{i8, i8, i32}, {i8}, 3, conv<Int8>},
                    {{i8, i4, i32}, {i8}, 7, conv<Int8>},
                    {{i16, i8, i32 | i64}, {i16}, 4, conv<Int16>},
                    {{i16, i4, i32 | i64}, {i16}, 7, conv<Int16>},
                    {{i16, i16, i64}, {i16}, 4, conv<AllInt16>},
                    {{f32, i8 | u8 | i4, f32}, {f32}, 2, conv<DynamicRangeLinear>}},
       .quantization = {QuantizationRule::Kind::kFree},
       .linear = LinearLayout{},
       .min_version = conv_version,
       .multiply_adds = conv_multiply_adds},
      {.code = Op::DEPTHWISE_CONV_2D,
       .options = {2,
                   {{0, opt::padding},
                    {1, opt::stride_w},
                    {2, opt::stride_h},
                    {3, opt::depth_multiplier},
                    {4, opt::activation},
                    {5, opt::dilation_w},
                    {6, opt::dilation_h}},
                   false,
                   "padding+1 ..."},
       .inputs = {2, 3},
       .shape = depthwise_shape,
       .variants = {{{f32}, {f32}, 1, depthwise<FloatLinear>},
                    {{u8, u8, i32}, {u8}, 1, by_granularity<depthwise<UInt8>, depthwise<LinearPerChannel>>},
                    {{i8, i8, i32}, {i8}, 3, depthwise<Int8>},
                    {{i8, i4, i32}, {i8}, 7, depthwise<Int8>},
                    {{i16, i8, i64}, {i16}, 5, depthwise<Int16>},
                    {{i16, i16, i64}, {i16}, 5, depthwise<AllInt16>},
                    {{f32, i8, f32}, {f32}, 4, depthwise<DynamicRangeLinear>}},
       .quantization = {QuantizationRule::Kind::kFree},
       .linear = LinearLayout{.channel_axis = 3},
       .min_version =
           [](const NodeView& node) {
             if (is_hybrid_by_channel(node)) return 6;
             return node.option(opt::dilation_w) != 1 || node.option(opt::dilation_h) != 1 ? 2 : 1;
           },
       .multiply_adds = conv_multiply_adds},
      {.code = Op::TRANSPOSE_CONV,
       .options = {49,
                   {{0, opt::padding},
                    {1, opt::stride_w},
                    {2, opt::stride_h},
                    {3, opt::activation},
                    {4, opt::quantized_bias_type}},
                   false,
                   "padding+1 ... quantized_bias_type:type@5"},
       .inputs = {3, 4},
       .shape = transposed_shape,
       .variants = {{{i32, f32}, {f32}, 1, transposed<FloatLinear>},
                    {{i32, u8, u8, i32}, {u8}, 1, by_granularity<transposed<UInt8>, transposed<LinearPerChannel>>},
                    {{i32, i8, i8, i32}, {i8}, 2, transposed<Int8>},
                    {{i32, i8, i16, i32 | i64}, {i16}, 2, transposed<Int16>},
                    {{i32, i16, i16, i64}, {i16}, 2, transposed<AllInt16>},
                    {{i32, i8, f32}, {f32}, 2, transposed<DynamicRangeLinear>}},
       .quantization = {QuantizationRule::Kind::kFree},
       .linear = LinearLayout{.data = 2, .bias = 3},
       .min_version =
           [](const NodeView& node) {
             if (states_bias_type(node)) return 5;
             if (node.option(opt::activation) != Activation::kNone) return 4;
             return node.has_input(3) ? 3 : 1;
           },
       .multiply_adds = [](const NodeView& node) { return pixels_times_weights(node.input(2), node.input(1)); }},
  };
}

}  // namespace hone
