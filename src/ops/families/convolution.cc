// CONV_2D (weights OHWI), DEPTHWISE_CONV_2D (1HWO) and TRANSPOSE_CONV (OHWI).

#include "ops/linear.h"
#include "ops/operator.h"
#include "ops/option_keys.h"
#include "ops/window.h"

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
  return [linear = Linear(node), window = Window::of(node), grouping, batches = node.input(0).shape[0],
          in_channels = node.input(0).shape[3], out_channels = node.output().shape[3]](const Operands& io) {
    using Value = typename Linear::Value;
    const auto sum_window = [&](const Value* image, const Value* filter, int y, int x) {
      const Interval rows = window.y.valid_taps(y);
      const Interval columns = window.x.valid_taps(x);
      typename Linear::Sum sum = 0;
      for (int row = rows.begin; row < rows.end; ++row) {
        for (int column = columns.begin; column < columns.end; ++column) {
          const Value* pixel =
              &image[(window.y.source(y, row) * window.x.input + window.x.source(x, column)) * in_channels];
          const Value* tap = &filter[(row * window.x.taps + column) * grouping.weight_tap_stride];
          for (int channel = 0; channel < grouping.depth; ++channel)
            sum += linear.product(pixel[channel], tap[channel]);
        }
      }
      return sum;
    };

    auto* output = io.out<Value>();
    for (int batch = 0; batch < batches; ++batch) {
      const Value* image = &io.in<Value>(0)[batch * window.y.input * window.x.input * in_channels];
      for (int y = 0; y < window.y.output; ++y) {
        for (int x = 0; x < window.x.output; ++x) {
          for (int channel = 0; channel < out_channels; ++channel) {
            const auto sum = sum_window(&image[channel / grouping.outputs_per_group * grouping.depth],
                                        &io.in<Value>(1)[channel * grouping.weight_channel_stride], y, x);
            *output++ = linear.finish(sum, io.in<typename Linear::Bias>(2), channel);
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
  return [linear = Linear(node), window = Window::slide(node, node.output().shape, filter[1], filter[2]),
          in = node.input(2).shape, out = node.output().shape](const Operands& io) {
    using Value = typename Linear::Value;
    const auto sum_taps = [&](int batch, int y, int x, int channel) {
      typename Linear::Sum sum = 0;
      for (int row = window.y.taps - 1; row >= 0; --row) {
        const int from_y = transposed_source(window.y, y, row, in[1]);
        for (int column = window.x.taps - 1; from_y >= 0 && column >= 0; --column) {
          const int from_x = transposed_source(window.x, x, column, in[2]);
          if (from_x < 0) continue;
          const Value* pixel = &io.in<Value>(2)[((batch * in[1] + from_y) * in[2] + from_x) * in[3]];
          const Value* tap = &io.in<Value>(1)[((channel * window.y.taps + row) * window.x.taps + column) * in[3]];
          for (int depth = 0; depth < in[3]; ++depth) sum += linear.product(pixel[depth], tap[depth]);
        }
      }
      return sum;
    };

    auto* output = io.out<Value>();
    for (int row = 0; row < out[0] * out[1]; ++row) {
      for (int x = 0; x < out[2]; ++x) {
        for (int channel = 0; channel < out[3]; ++channel) {
          *output++ =
              linear.finish(sum_taps(row / out[1], row % out[1], x, channel), io.in<typename Linear::Bias>(3), channel);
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

}  // namespace

std::vector<Operator> convolution_operators() {
  using Int8 = QuantizedLinear<std::int8_t>;
  using UInt8 = QuantizedLinear<std::uint8_t>;
  return {
      {.code = Op::CONV_2D,
       .options = {1,
                   {{0, opt::padding},
                    {1, opt::stride_w},
                    {2, opt::stride_h},
                    {3, opt::activation},
                    {4, opt::dilation_w},
                    {5, opt::dilation_h},
                    {6, opt::quantized_bias_type}}},
       .inputs = {2, 3},
       .shape = conv_shape,
       .variants = {{{f32}, {f32}, 1, conv<FloatLinear>},
                    {{u8, u8, i32}, {u8}, 1, conv<UInt8>},
                    {{i8, i8, i32}, {i8}, 3, conv<Int8>}},
       .quantization = {QuantizationRule::Kind::kFree},
       .linear = LinearLayout{},
       .min_version = [](const NodeView& node) { return node.input(0).shape[3] != node.input(1).shape[3] ? 6 : 1; },
       .multiply_adds = conv_multiply_adds},
      {.code = Op::DEPTHWISE_CONV_2D,
       .options = {2,
                   {{0, opt::padding},
                    {1, opt::stride_w},
                    {2, opt::stride_h},
                    {3, opt::depth_multiplier},
                    {4, opt::activation},
                    {5, opt::dilation_w},
                    {6, opt::dilation_h}}},
       .inputs = {2, 3},
       .shape = depthwise_shape,
       .variants = {{{f32}, {f32}, 1, depthwise<FloatLinear>},
                    {{u8, u8, i32}, {u8}, 1, depthwise<UInt8>},
                    {{i8, i8, i32}, {i8}, 3, depthwise<Int8>}},
       .quantization = {QuantizationRule::Kind::kFree},
       .linear = LinearLayout{.channel_axis = 3},
       .min_version =
           [](const NodeView& node) {
             return node.option(opt::dilation_w) != 1 || node.option(opt::dilation_h) != 1 ? 2 : 1;
           },
       .multiply_adds = conv_multiply_adds},
      {.code = Op::TRANSPOSE_CONV,
       .options = {49,
                   {{0, opt::padding},
                    {1, opt::stride_w},
                    {2, opt::stride_h},
                    {3, opt::activation},
                    {4, opt::quantized_bias_type}}},
       .inputs = {3, 4},
       .shape = transposed_shape,
       .variants = {{{i32, f32}, {f32}, 1, transposed<FloatLinear>},
                    {{i32, u8, u8, i32}, {u8}, 1, transposed<UInt8>},
                    {{i32, i8, i8, i32}, {i8}, 2, transposed<Int8>}},
       .quantization = {QuantizationRule::Kind::kFree},
       .linear = LinearLayout{.data = 2, .bias = 3},
       .min_version =
           [](const NodeView& node) {
             if (node.option(opt::activation) != Activation::kNone) return 4;
             return node.has_input(3) ? 3 : 1;
           },
       .multiply_adds = [](const NodeView& node) { return pixels_times_weights(node.input(2), node.input(1)); }},
  };
}

}  // namespace hone
