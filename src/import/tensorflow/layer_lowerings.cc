// Convolutions, pools, norms and rounding. One with channels first is transposed on both sides,
// and the layout pass cancels what it can.

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/text.h"
#include "import/formulas/sampling.h"
#include "import/tensorflow/lowering.h"
#include "ops/reference/elementwise.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/tensor_keys.h"

namespace hone::tensorflow {
namespace {

using namespace build;

int channel_axis(const Call& call) {
  const std::string_view format = call.node.text("data_format", "NHWC");
  if (format == "NHWC" || format == "NDHWC") return -1;
  require(format == "NCHW" || format == "NCDHW", "data_format {} is not supported", quote(format));
  return 1;
}

/// What a node says of its window, for the axes between batch and channels.
class Window {
 public:
  Window(const Call& call, int axes) : call_(call), axes_(axes), channels_(channel_axis(call)) {
    const std::string_view padding = call.node.text("padding");
    require(padding == "SAME" || padding == "VALID" || padding == "EXPLICIT", "padding {} is not supported",
            quote(padding));
    is_same_ = padding == "SAME";
    cells_ = spatial(padding == "EXPLICIT" ? call.node.integers("explicit_paddings") : Ints(), "paddings", 0, 2);
  }

  /// `values` has `width` entries for each axis, or none. Those of batch and channels must be `neutral`.
  Shape spatial(const Ints& values, std::string_view what, std::int32_t neutral = 1, int width = 1) const {
    if (values.empty()) return Shape(static_cast<std::size_t>(axes_) * width, neutral);
    require(std::ssize(values) == std::int64_t{axes_ + 2} * width, "it has {} {}", values.size(), what);
    const int first = channels_ == 1 ? 2 : 1;
    Shape sizes;
    for (int index = 0; index < std::ssize(values); ++index) {
      const bool is_spatial = index / width >= first && index / width < first + axes_;
      require(is_spatial || values[index] == neutral, "{} on the batch or the channels are not supported", what);
      if (is_spatial) sizes.push_back(to_size(values[index]));
    }
    return sizes;
  }
  Shape list(std::string_view key) const { return spatial(call_.node.integers(key), key); }

  /// The last two of `strides` and `dilations` are for height and width.
  Options options(const Shape& strides, const Shape& dilations) const {
    Options result;
    result.set(opt::padding, is_same_ ? Padding::kSame : Padding::kValid);
    result.set(opt::stride_h, strides.end()[-2]).set(opt::stride_w, strides.back());
    if (strides.size() == 3) result.set(opt::stride_d, strides[0]);
    if (dilations.size() == 3) result.set(opt::dilation_d, dilations[0]);
    if (!dilations.empty()) result.set(opt::dilation_h, dilations.end()[-2]).set(opt::dilation_w, dilations.back());
    return result;
  }
  Options convolution() const { return options(list("strides"), list("dilations")); }

  /// Before and after each spatial axis.
  const Shape& cells() const { return cells_; }

  /// With channels last, in FLOAT32.
  Term image(const Term& x) const {
    require(x.rank() == axes_ + 2, "its input has rank {}, not {}", x.rank(), axes_ + 2);
    require(is_float(x.type()) && x.type() != DataType::kFloat64, "type {} is not supported", type_name(x.type()));
    return cast(move_axis(x, channels_, -1), DataType::kFloat32);
  }
  Term padded(const Term& x, double value = 0) const {
    Ints all = {0, 0};
    all.insert(all.end(), cells_.begin(), cells_.end());
    all.insert(all.end(), {0, 0});
    return pad(image(x), reshape(call_.emitter.ints(all), Shape{-1, 2}), call_.emitter.scalar(value));
  }
  /// A vector of sizes, as `image` has them.
  Term sizes(const Term& given) const {
    if (channels_ != 1) return int32(given);
    return int32(concat({slice(given, 0, 0, 1), slice(given, 0, 2, kToEnd), slice(given, 0, 1, 2)}, 0));
  }
  /// Undoes image().
  Term result(const Term& y, DataType type) const { return move_axis(cast(y, type), -1, channels_); }

 private:
  const Call& call_;
  int axes_;
  int channels_;
  bool is_same_ = false;
  Shape cells_;
};

Term filter_of(const Call& call, int rank) {
  require(call[1].rank() == rank && is_known(call[1].shape()), "its filter must have {} known sizes", rank);
  return cast(call[1], DataType::kFloat32);
}

/// LiteRT's convolutions need one.
Term zero_bias(Emitter& emitter, std::int32_t channels) { return fill(emitter.ints({channels}), emitter.scalar(0)); }

Term constant_zero_bias(const Term& weights, std::int32_t channels) {
  // Weights that are there bound the count.
  if (!weights.is_constant() || weights.tensor().elements() == 0) return zero_bias(weights.emitter(), channels);
  return weights.emitter().constant({channels}, std::vector<float>(channels));
}

Term convolution(const Call& call) {
  const Window window(call, 2);
  const Term weights = transpose(filter_of(call, 4), {3, 0, 1, 2});
  const Terms inputs = {window.padded(call[0]), weights, constant_zero_bias(weights, weights.size(0))};
  return window.result(call.emitter.apply(Op::CONV_2D, inputs, window.convolution()), call[0].type());
}

Term depthwise_convolution(const Call& call) {
  const Window window(call, 2);
  const Term filter = filter_of(call, 4);
  const Term weights = expand_dims(merge_axes(filter, 2, 4), 0);
  const Terms inputs = {window.padded(call[0]), weights, constant_zero_bias(weights, weights.size(3))};
  const Options options = window.convolution().set(opt::depth_multiplier, filter.size(3));
  return window.result(call.emitter.apply(Op::DEPTHWISE_CONV_2D, inputs, options), call[0].type());
}

Term convolution_3d(const Call& call) {
  const Window window(call, 3);
  const Terms inputs = {window.image(call[0]), filter_of(call, 5)};
  return window.result(call.emitter.apply(Op::CONV_3D, inputs, window.convolution()), call[0].type());
}

Term transposed(Op op, const Terms& inputs, Options options) {
  const Result result{DataType::kFloat32, inputs[0].entries()};
  return inputs[0].emitter().emit({.op = op, .options = std::move(options)}, inputs, {result})[0];
}

Term transposed_convolution(const Call& call) {
  const Window window(call, 2);
  const Term x = window.image(call[2]);
  // TRANSPOSE_CONV has no dilation.
  const Shape dilations = window.list("dilations");
  const Term weights = transpose(dilate(dilate(filter_of(call, 4), 0, dilations[0]), 1, dilations[1]), {2, 0, 1, 3});
  Term sizes = call[0].size(0) == 2 ? concat({shape_vector(x, 0, 1), call[0], shape_vector(weights, 0, 1)}, 0)
                                    : window.sizes(call[0]);
  // What the forward convolution pads is cropped here.
  const Ints cells(window.cells().begin(), window.cells().end());
  if (cells != Ints(4)) sizes = sizes + call.emitter.ints({0, cells[0] + cells[1], cells[2] + cells[3], 0});
  Term y = transposed(Op::TRANSPOSE_CONV, {sizes, weights, x}, window.options(window.list("strides"), {}));
  y = slice(y, 1, cells[0], cells[1] == 0 ? kToEnd : -cells[1]);
  y = slice(y, 2, cells[2], cells[3] == 0 ? kToEnd : -cells[3]);
  return window.result(y, call[2].type());
}

Term transposed_convolution_3d(const Call& call) {
  const Window window(call, 3);
  const Terms inputs = {window.sizes(call[0]), filter_of(call, 5), window.image(call[2])};
  return window.result(transposed(Op::CONV_3D_TRANSPOSE, inputs, window.convolution()), call[2].type());
}

Term pool(Op op, const Term& x, const Window& window, const Shape& sizes, const Shape& strides) {
  const Options options = window.options(strides, {}).set(opt::filter_h, sizes[0]).set(opt::filter_w, sizes[1]);
  return x.emitter().apply(op, {x}, options);
}

Lowering pool_2d(Op op) {
  return [op](const Call& call) {
    const Window window(call, 2);
    const bool has_inputs = call.inputs.size() > 1;
    const Shape sizes = has_inputs ? window.spatial(call[1].ints("its window"), "sizes") : window.list("ksize");
    const Shape strides = has_inputs ? window.spatial(call[2].ints("its strides"), "strides") : window.list("strides");
    require(op == Op::MAX_POOL_2D || window.cells() == Shape(4), "explicit padding is not supported");
    const Term x = window.padded(call[0], std::numeric_limits<float>::lowest());
    return window.result(pool(op, x, window, sizes, strides), call[0].type());
  };
}

/// Each plane, and then through the planes. A mean of means is right, since padding cuts a window to a box.
Lowering pool_3d(Op op) {
  return [op](const Call& call) {
    const Window window(call, 3);
    const Shape sizes = window.list("ksize");
    const Shape strides = window.list("strides");
    const Term x = window.image(call[0]);
    const Term planes = pool(op, merge_axes(x, 0, 2), window, {sizes[1], sizes[2]}, {strides[1], strides[2]});
    const Term stacked =
        reshape(planes, concat({shape_vector(x, 0, 2), call.emitter.ints({-1}), shape_vector(x, 4)}, 0));
    const Term y = pool(op, stacked, window, {sizes[0], 1}, {strides[0], 1});
    return window.result(reshape(y, concat({shape_vector(y, 0, 2), shape_vector(planes, 1)}, 0)), call[0].type());
  };
}

/// A convolution that copies each cell of its window to a channel.
Term image_patches(const Call& call) {
  constexpr std::int64_t kLargestPatch = 4096;
  const Window window(call, 2);
  const Term x = window.image(call[0]);
  const Shape sizes = window.list("ksizes");
  const auto count = static_cast<std::int32_t>(element_count(Shape{sizes[0], sizes[1], x.size(3)}));
  require(count > 0 && count <= kLargestPatch, "a patch must have a known size of at most {}", kLargestPatch);
  std::vector<float> identity(static_cast<std::size_t>(count) * count);
  for (std::size_t at = 0; at < identity.size(); at += count + 1) identity[at] = 1;
  const Term weights = call.emitter.constant({count, sizes[0], sizes[1], x.size(3)}, std::move(identity));
  const Options options = window.options(window.list("strides"), window.list("rates"));
  return window.result(call.emitter.apply(Op::CONV_2D, {x, weights, constant_zero_bias(weights, count)}, options),
                       call[0].type());
}

Term add_bias(const Call& call) {
  const int axis = channel_axis(call);
  return move_axis(move_axis(call[0], axis, -1) + call[1], -1, axis);
}

/// The statistics that it also gives serve only training.
Term batch_norm(const Call& call) {
  const int axis = channel_axis(call);
  const Term x = as_real(move_axis(call[0], axis, -1));
  Term mean = call[3];
  Term variance = call[4];
  if (call.node.integer("is_training", 1) != 0) {
    const Ints axes = count_from(0, x.rank() - 1);
    mean = reduce(Op::MEAN, x, axes, false);
    variance = reduce(Op::MEAN, binary(Op::SQUARED_DIFFERENCE, x, mean), axes, false);
  }
  const Term scale = call[1] * unary(Op::RSQRT, variance + call.node.real("epsilon", 1e-4F));
  return move_axis(cast(x * scale + (call[2] - mean * scale), call[0].type()), -1, axis);
}

Term response_norm(const Call& call) {
  Options options;
  options.set(opt::radius, call.option("depth_radius", 5)).set(opt::bias, call.node.real("bias", 1));
  options.set(opt::alpha, call.node.real("alpha", 1)).set(opt::beta, call.node.real("beta", 0.5F));
  return unary(Op::LOCAL_RESPONSE_NORMALIZATION, call[0], options);
}

/// Spelt out wherever LiteRT's FAKE_QUANT does not run: for a narrow range, and for bounds that are not two numbers.
Term fake_quantize(const Call& call, const Term& low, const Term& high) {
  const std::int32_t bits = call.option("num_bits", 8);
  const bool is_narrow = call.node.integer("narrow_range") != 0;
  require(bits >= 2 && bits <= 16, "its number of bits must be in 2..16, not {}", bits);
  if (!is_narrow && low.rank() + high.rank() == 0 && low.is_constant() && high.is_constant() &&
      !call[0].is_constant()) {
    Options options;
    options.set(opt::min, low.floats()[0]).set(opt::max, high.floats()[0]).set(opt::bits, bits);
    require(options.get(opt::min) < options.get(opt::max), "its range is empty");
    return unary(Op::FAKE_QUANT, call[0], options);
  }
  const double least = is_narrow ? 1 : 0;
  const double most = (1 << bits) - 1;
  const Term scale = (high - low) / (most - least);
  // The range is moved so that 0 is one of its values.
  const Term zero = unary(Op::FLOOR, minimum(maximum(least - low / scale, least), most) + 0.5);
  const Term start = (least - zero) * scale;
  const Term offset = minimum(maximum(call[0], start), (most - zero) * scale) - start;
  return select(equal(scale, 0), 0, unary(Op::FLOOR, offset * (1 / scale) + 0.5) * scale + start);
}

Term quantize_and_dequantize(const Call& call) {
  const Term& x = call[0];
  const bool has_bits = call.inputs.size() > 3;
  const std::int64_t bits = has_bits ? call.integer(3, "its number of bits") : call.option("num_bits", 8);
  require(bits >= 2 && bits <= 24, "its number of bits must be in 2..24, not {}", bits);
  const bool is_signed = call.node.integer("signed_input", 1) != 0;
  const double most = (1 << (is_signed ? bits - 1 : bits)) - 1;
  const double least = !is_signed ? 0 : call.node.integer("narrow_range") != 0 ? -most : -most - 1;
  const int axis = call.option("axis", -1);
  Ints others = count_from(0, x.rank());
  std::erase(others, axis);
  const bool is_given = call.node.integer("range_given", has_bits ? 1 : 0) != 0;
  const auto edge = [&](int input, Op op) {
    return !is_given  ? reduce(op, x, others, true)
           : axis < 0 ? call[input]
                      : along_axis(call[input], x, resolve_axis(axis, x.rank()));
  };
  const Term low = edge(1, Op::REDUCE_MIN);
  const Term high = edge(2, Op::REDUCE_MAX);
  // The end of the range that needs the larger step decides it.
  const auto scale_for = [](double code, const Term& value) {
    return select(less(0, value * code), code / value, std::numeric_limits<float>::max());
  };
  const Term is_by_low = less(scale_for(least, low), scale_for(most, high));
  const Term step = is_signed ? select(is_by_low, low / least, high / most) : high / most;
  const Term codes = (is_given ? minimum(maximum(x, step * least), step * most) : x) *
                     minimum(scale_for(least, low), scale_for(most, high));
  return (call.node.text("round_mode") == "HALF_UP" ? floor(codes + 0.5) : unary(Op::ROUND, codes)) * step;
}

}  // namespace

Lowerings layer_lowerings() {
  const auto between_inputs = [](const Call& call) { return fake_quantize(call, call[1], call[2]); };
  const auto between_attributes = [](const Call& call) {
    return fake_quantize(call, call.emitter.scalar(call.node.real("min", -6)),
                         call.emitter.scalar(call.node.real("max", 6)));
  };
  return {
      {"AvgPool", pool_2d(Op::AVERAGE_POOL_2D)},
      {"AvgPool3D", pool_3d(Op::AVERAGE_POOL_2D)},
      {"BiasAdd", add_bias},
      {"BiasAddV1", add_bias},
      {"Conv2D", convolution},
      {"Conv2DBackpropInput", transposed_convolution},
      {"Conv3D", convolution_3d},
      {"Conv3DBackpropInputV2", transposed_convolution_3d},
      {"DepthwiseConv2dNative", depthwise_convolution},
      {"ExtractImagePatches", image_patches},
      {"FakeQuantWithMinMaxArgs", between_attributes},
      {"FakeQuantWithMinMaxVars", between_inputs},
      {"FakeQuantWithMinMaxVarsPerChannel", between_inputs},
      {"FusedBatchNorm", batch_norm},
      {"FusedBatchNormV2", batch_norm},
      {"FusedBatchNormV3", batch_norm},
      {"LRN", response_norm},
      {"MaxPool", pool_2d(Op::MAX_POOL_2D)},
      {"MaxPool3D", pool_3d(Op::MAX_POOL_2D)},
      {"MaxPoolV2", pool_2d(Op::MAX_POOL_2D)},
      {"QuantizeAndDequantizeV2", quantize_and_dequantize},
      {"QuantizeAndDequantizeV3", quantize_and_dequantize},
      {"QuantizeAndDequantizeV4", quantize_and_dequantize},
  };
}

}  // namespace hone::tensorflow
