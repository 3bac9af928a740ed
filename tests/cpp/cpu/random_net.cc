#include "cpu/random_net.h"

#include <array>
#include <cmath>
#include <cstring>

#include "graph/validate.h"
#include "ops/reference/elementwise.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/infer_shapes.h"
#include "ops/schema/option_keys.h"

namespace hone {

float RandomNet::real_between(float low, float high) {
  return low + (high - low) * static_cast<float>(between(0, 1 << 20)) / (1 << 20);
}

Quantization RandomNet::random_quantization(float scale) {
  if (type_ == DataType::kFloat32) return {};
  const IntegerRange range = integer_range(type_);
  return {{scale * real_between(0.5F, 2)}, {one_in(4) ? range.lowest : between(range.lowest, range.highest)}};
}

Tensor RandomNet::activations(const Shape& shape, float scale) {
  return {.type = type_, .shape = shape, .quantization = random_quantization(scale)};
}

float RandomNet::scale_of(TensorId id) const { return type_ == DataType::kFloat32 ? 1 : graph_.tensors[id].scale(); }

std::vector<std::byte> RandomNet::random_bytes(const Tensor& tensor) {
  std::vector<std::byte> bytes(tensor.byte_size());
  if (tensor.type != DataType::kFloat32) {
    for (std::byte& value : bytes) value = static_cast<std::byte>(random_());
    return bytes;
  }
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(float)) {
    const float value = real_between(-2, 2);
    std::memcpy(&bytes[at], &value, sizeof(value));
  }
  return bytes;
}

TensorId RandomNet::input(const Shape& shape) {
  return graph_.inputs.emplace_back(graph_.add(activations(shape, 0.03F)));
}

TensorId RandomNet::image() {
  constexpr std::array kChannels = {1, 2, 3, 4, 7, 8, 12, 16, 17, 24, 32, 40, 63, 64, 65, 130};
  const int channels = kChannels[between(0, kChannels.size() - 1)];
  const int side = one_in(8) && channels < 20 ? 70 : 18;
  return input({one_in(4) ? between(2, 3) : 1, between(1, side), between(1, side), channels});
}

TensorId RandomNet::add(Op op, std::vector<TensorId> inputs, Options options, Quantization quantization) {
  const TensorId output = graph_.add(Tensor{.type = type_, .quantization = std::move(quantization)});
  graph_.add(Node{.op = op, .inputs = std::move(inputs), .outputs = {output}, .options = std::move(options)});
  graph_.outputs = {output};
  infer_shapes(graph_);
  return output;
}

Options RandomNet::window_options(TensorId input, int height, int width, bool dilates) {
  const Shape& shape = graph_.tensors[input].shape;
  const int dilation_h = dilates && one_in(4) ? between(2, 3) : 1;
  const int dilation_w = dilates && one_in(4) ? between(2, 3) : 1;
  const bool fits = (height - 1) * dilation_h < shape[1] && (width - 1) * dilation_w < shape[2];
  Options options;
  options.set(opt::padding, fits && one_in(2) ? Padding::kValid : Padding::kSame);
  options.set(opt::stride_h, one_in(2) ? 1 : between(1, 3));
  options.set(opt::stride_w, one_in(2) ? 1 : between(1, 3));
  return options.set(opt::dilation_h, dilation_h).set(opt::dilation_w, dilation_w);
}

TensorId RandomNet::linear(Op op, TensorId input, const Shape& weights, int axis, Options options,
                           const Shape& output) {
  const int channels = weights[axis];
  const float spread = std::sqrt(static_cast<float>(element_count(weights)) / static_cast<float>(channels));
  Tensor filter = activations(weights, 0.01F / spread);
  if (type_ == DataType::kInt8) {
    filter.quantization = {{}, {}, axis};
    // Some layers have channels that saturate, and channels that vanish.
    const float octaves = one_in(3) ? 14 : 1;
    for (int channel = one_in(4) ? 1 : channels; channel > 0; --channel) {
      filter.quantization.scales.push_back(0.01F / spread * std::exp2(real_between(-2 * octaves, octaves)));
      filter.quantization.zero_points.push_back(0);
    }
  } else if (type_ == DataType::kUInt8 && one_in(3)) {
    filter.quantization.zero_points = {128};
  }
  filter.data = Bytes(random_bytes(filter));
  std::vector<TensorId> inputs = {input, graph_.add(std::move(filter))};
  if (op == Op::TRANSPOSE_CONV) inputs = {graph_.add(make_constant("", {4}, output)), inputs[1], input};
  if (!one_in(5)) {
    std::vector<std::int32_t> sums(channels);
    for (std::int32_t& sum : sums) sum = one_in(20) ? between(-(1 << 30), (1 << 30) - 1) : between(-5000, 5000);
    Tensor bias = make_constant("", {channels}, sums);
    if (type_ == DataType::kFloat32) {
      bias.type = type_;
      bias.data = Bytes(random_bytes(bias));
    }
    inputs.push_back(graph_.add(std::move(bias)));
  }
  options.set(opt::activation, static_cast<Activation>(between(0, 3)));
  return add(op, std::move(inputs), std::move(options), random_quantization(scale_of(input)));
}

TensorId RandomNet::convolution(TensorId input) {
  const int depth = graph_.tensors[input].shape[3];
  const int groups = depth % 2 == 0 && one_in(5) ? 2 : 1;
  const int most_taps = one_in(2) ? 1 : (depth > 20 ? 3 : 7);
  const Shape weights = {groups * between(1, one_in(3) ? 140 : 40), between(1, most_taps), between(1, most_taps),
                         depth / groups};
  return linear(Op::CONV_2D, input, weights, 0, window_options(input, weights[1], weights[2], true));
}

TensorId RandomNet::depthwise(TensorId input) {
  const int side = 2 * between(1, 2) + 1;
  const bool odd = one_in(3);
  const Shape weights = {1, odd ? between(1, 7) : side, odd ? between(1, 7) : side,
                         graph_.tensors[input].shape[3] * (one_in(8) ? between(2, 3) : 1)};
  return linear(Op::DEPTHWISE_CONV_2D, input, weights, 3, window_options(input, weights[1], weights[2], true));
}

TensorId RandomNet::fully_connected(TensorId input) {
  const Shape shape = graph_.tensors[input].shape;
  const bool keeps = !one_in(3);
  return linear(Op::FULLY_CONNECTED, input, {between(1, 150), keeps ? shape[3] : shape[2] * shape[3]}, 0,
                Options().set(opt::keep_num_dims, keeps));
}

TensorId RandomNet::transposed_convolution(TensorId input) {
  const Shape image = graph_.tensors[input].shape;
  const Shape weights = {between(1, 24), between(1, 4), between(1, 4), image[3]};
  Shape output = {image[0], 0, 0, weights[0]};
  Options options;
  const bool valid = one_in(2);
  for (const int axis : {1, 2}) {
    const int stride = between(1, 3);
    options.set(axis == 1 ? opt::stride_h : opt::stride_w, stride);
    output[axis] = (image[axis] - 1) * stride + (valid ? weights[axis] : 1) + between(0, stride - 1);
  }
  return linear(Op::TRANSPOSE_CONV, input, weights, 0,
                options.set(opt::padding, valid ? Padding::kValid : Padding::kSame), output);
}

TensorId RandomNet::hybrid(TensorId input) {
  const int units = between(1, 150);
  Tensor weights{.type = one_in(3) ? DataType::kInt4 : DataType::kInt8,
                 .shape = {units, graph_.tensors[input].shape[3]}};
  for (int unit = one_in(2) ? 1 : units; unit > 0; --unit) {
    weights.quantization.scales.push_back(real_between(0.001F, 0.01F));
    weights.quantization.zero_points.push_back(0);
  }
  Tensor bias = activations({units}, 1);
  weights.data = Bytes(random_bytes(weights));
  if (weights.type == DataType::kInt8 && one_in(2)) {
    // Small weights have kernels of their own, whose sums are largest at their bounds. A few may be larger.
    std::vector<std::int8_t> small(weights.elements());
    const int bound = one_in(2) ? 64 : 32;
    for (std::int8_t& weight : small)
      weight =
          static_cast<std::int8_t>(one_in(700) ? between(-128, 127) : std::clamp(between(-100, 100), -bound, bound));
    weights.data = Bytes(small);
  }
  bias.data = Bytes(random_bytes(bias));
  Options options;
  options.set(opt::asymmetric_inputs, one_in(2)).set(opt::activation, static_cast<Activation>(between(0, 3)));
  return add(Op::FULLY_CONNECTED, {input, graph_.add(std::move(weights)), graph_.add(std::move(bias))}, options, {});
}

TensorId RandomNet::matmul(TensorId input) {
  const Shape left = graph_.tensors[input].shape;
  Shape right = {one_in(3) ? 1 : left[1], left[3], between(1, 70)};
  const bool adjoint = one_in(2);
  if (adjoint) std::swap(right[1], right[2]);
  return add(Op::BATCH_MATMUL, {input, this->input(right)}, Options().set(opt::adjoint_right, adjoint), {});
}

TensorId RandomNet::softmax(TensorId input) {
  return add(Op::SOFTMAX, {input}, Options().set(opt::beta, real_between(0.1F, 40)), {});
}

TensorId RandomNet::pool(TensorId input) {
  const int height = between(1, 8);
  const int width = between(1, 8);
  Options options = window_options(input, height, width, false);
  options.set(opt::filter_h, height)
      .set(opt::filter_w, width)
      .set(opt::activation, static_cast<Activation>(between(0, 3)));
  return add(one_in(2) ? Op::MAX_POOL_2D : Op::AVERAGE_POOL_2D, {input}, options, graph_.tensors[input].quantization);
}

TensorId RandomNet::mean(TensorId input) {
  const std::vector<std::int32_t> axes = one_in(2) ? std::vector{1, 2} : std::vector{between(0, 3), between(-4, -1)};
  const TensorId list = graph_.add(make_constant("", {2}, axes));
  return add(Op::MEAN, {input, list}, Options().set(opt::keep_dims, true), random_quantization(scale_of(input) / 2));
}

TensorId RandomNet::pad(TensorId input) {
  const std::vector cells = {0, 0, between(0, 4), between(0, 4), between(0, 4), between(0, 4), 0, one_in(8) ? 1 : 0};
  const TensorId table = graph_.add(make_constant("", {4, 2}, cells));
  return add(Op::PAD, {input, table}, {}, graph_.tensors[input].quantization);
}

TensorId RandomNet::elementwise(TensorId input) {
  const float scale = scale_of(input);
  if (one_in(6)) {
    const TensorId gate = add(Op::LOGISTIC, {input}, {}, random_quantization(1.0F / 256));
    return add(Op::MUL, {gate, input}, {}, random_quantization(scale));
  }
  if (one_in(3)) {
    constexpr std::array kUnary = {Op::RELU, Op::RELU6, Op::RELU_N1_TO_1, Op::HARD_SWISH, Op::LOGISTIC, Op::TANH};
    constexpr std::array kFloatOnly = {Op::NEG, Op::SQUARE, Op::GELU};
    const Op op =
        type_ == DataType::kFloat32 && one_in(2) ? kFloatOnly[between(0, 2)] : kUnary[between(0, kUnary.size() - 1)];
    return add(op, {input}, Options().set(opt::approximate, op == Op::GELU && one_in(2)), random_quantization(scale));
  }
  Shape shape = graph_.tensors[input].shape;
  const int kind = between(0, 5);
  for (int axis = 0; axis < rank_of(shape); ++axis) {
    const bool last = axis + 1 == rank_of(shape);
    if (kind == 1 || (kind == 2 && !last) || (kind == 3 && !last && axis > 0) || (kind == 4 && one_in(2)))
      shape[axis] = 1;
  }
  TensorId other = kind == 5 ? input : this->input(shape);
  if (kind != 5 && one_in(2)) {
    graph_.inputs.pop_back();
    graph_.tensors[other].data = Bytes(random_bytes(graph_.tensors[other]));
  }
  constexpr std::array kBinary = {
      Op::ADD, Op::SUB, Op::MUL, Op::PRELU, Op::MAXIMUM, Op::MINIMUM, Op::SQUARED_DIFFERENCE};
  const int choice = between(0, type_ == DataType::kFloat32 ? kBinary.size() - 1 : 3);
  const Op op = kBinary[choice];
  const float product_scale = scale * scale_of(other) * (one_in(6) ? 1.0F : 64.0F);
  const Quantization quantization =
      random_quantization(op == Op::MUL ? product_scale : std::max(scale, scale_of(other)));
  if (one_in(2)) std::swap(input, other);
  return add(op, {input, other},
             Options().set(opt::activation, static_cast<Activation>(choice < 3 && one_in(2) ? between(0, 3) : 0)),
             quantization);
}

Module RandomNet::finish(std::vector<TensorId> outputs) {
  graph_.outputs = std::move(outputs);
  Module module{.graphs = {graph_}};
  validate(module);
  infer_shapes(module);
  return module;
}

}  // namespace hone
