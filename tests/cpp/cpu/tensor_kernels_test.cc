// The tuned layers that move, reduce, resize and quantise, and the products other than float convolutions.

#include <array>
#include <cmath>
#include <limits>
#include <map>

#include "cpu/drawn_graph.h"
#include "ops/layout/resize.h"
#include "ops/recurrent/lstm.h"
#include "ops/reference/elementwise.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/option_keys.h"

namespace hone {
namespace {

using enum DrawnCases::Runs;
using enum DataType;

/// Half of the time an ADD follows, which becomes the layer's epilogue.
std::vector<TensorId> maybe_add(DrawnGraph& g, TensorId x) {
  Shape shape = g.shape_of(x);
  if (g.one_in(2)) return {x};
  for (std::int32_t& size : shape) size = g.one_in(3) ? 1 : size;
  return {g.op(Op::ADD, {x, g.input(shape)})};
}

TensorId slice(DrawnGraph& g, TensorId x) {
  Shape begins;
  Shape ends;
  Shape steps;
  for (const int size : g.shape_of(x)) {
    const int first = g.one_in(2) ? 0 : g.between(0, size - 1);
    const int last = g.one_in(2) ? size - 1 : g.between(first, size - 1);
    const bool is_reversed = g.one_in(8);
    begins.push_back(is_reversed ? last : first);
    ends.push_back(is_reversed ? first - 1 - size : last + 1);
    steps.push_back((is_reversed ? -1 : 1) * (g.one_in(4) ? g.between(2, 3) : 1));
  }
  return g.op(Op::STRIDED_SLICE, {x, g.ints(begins), g.ints(ends), g.ints(steps)});
}

TensorId regroup(DrawnGraph& g, TensorId x) {
  auto rest = static_cast<int>(element_count(g.shape_of(x)));
  Shape shape;
  for (int tries = 0; tries < 8 && shape.size() < 4; ++tries) {
    const int size = g.between(1, 8);
    if (rest % size == 0) rest /= shape.emplace_back(size);
  }
  shape.insert(shape.begin() + g.between(0, rank_of(shape)), rest);
  return g.reshape(x, shape);
}

Tensor integer_weights(DrawnGraph& g, const Shape& shape, int axis, bool may_be_int4) {
  Tensor weights{.type = may_be_int4 && g.one_in(3) ? kInt4 : kInt8, .shape = shape, .quantization = {.axis = axis}};
  for (int channel = g.one_in(3) ? 1 : shape[axis]; channel > 0; --channel) {
    weights.quantization.scales.push_back(static_cast<float>(g.between(1, 100)) / 8192);
    weights.quantization.zero_points.push_back(0);
  }
  return weights;
}

TEST_P(TunedKernels, TransposeAndSliceAsTheReferenceDoes) {
  DrawnCases{GetParam().cases, compare}.check("move", kSometimes, {kFloat32, kInt8, kInt16}, [](DrawnGraph& g) {
    const TensorId x = g.input(g.shape(g.between(1, 5)));
    const TensorId moved = g.one_in(3) ? slice(g, x) : g.transpose(x, g.permutation(rank_of(g.shape_of(x))));
    return g.graph.tensors[x].type == kInt16 ? std::vector{moved} : maybe_add(g, moved);
  });
}

TEST_P(TunedKernels, MergeChainsOfMovesAndStillGiveInnerOutputs) {
  DrawnCases{GetParam().cases, compare}.check("VIEW", kSometimes, {kFloat32, kUInt8}, [](DrawnGraph& g) {
    std::vector<TensorId> outputs;
    TensorId x = g.input(g.shape(g.between(2, 4)));
    for (int moves = g.between(2, 6); moves > 0; --moves) {
      const int kind = g.between(0, 4);
      x = kind == 0 ? slice(g, x) : kind < 3 ? regroup(g, x) : g.transpose(x, g.permutation(rank_of(g.shape_of(x))));
      if (moves == 1 || g.one_in(6)) outputs.push_back(x);
    }
    return outputs;
  });
}

TEST_P(TunedKernels, BroadcastBothOperandsAsTheReferenceDoes) {
  DrawnCases{GetParam().cases, compare}.check("elementwise", kSometimes, {kFloat32, kInt8}, [](DrawnGraph& g) {
    const Shape whole = g.shape(g.between(1, 4));
    const auto operand = [&] {
      Shape shape(whole.begin() + g.between(0, 1), whole.end());
      for (std::int32_t& size : shape) size = g.one_in(2) ? 1 : size;
      return g.input(shape);
    };
    return std::vector{g.op(Op::SUB, {operand(), operand()})};
  });
}

TEST_P(TunedKernels, PadAsTheReferenceDoes) {
  DrawnCases{GetParam().cases, compare}.check("pad", kAlways, {kFloat32, kInt8, kUInt8}, [](DrawnGraph& g) {
    const int rank = g.between(2, 5);
    std::vector<std::int32_t> cells(std::size_t{2} * rank);
    for (std::int32_t& count : cells) count = g.one_in(2) ? 0 : g.between(1, 3);
    std::vector inputs = {g.input(g.shape(rank)), g.ints(cells, {rank, 2})};
    if (g.one_in(2)) inputs.push_back(g.constant(g.form()));
    return maybe_add(g, g.op(inputs.size() == 2 ? Op::PAD : Op::PADV2, inputs));
  });
}

TEST_P(TunedKernels, ReduceAsTheReferenceDoes) {
  DrawnCases{GetParam().cases, compare}.check("reduce", kSometimes, {kFloat32, kInt8, kUInt8}, [](DrawnGraph& g) {
    const Shape shape =
        g.one_in(8) ? Shape{g.between(1, 3), g.between(100, 9000), g.between(1, 2)} : g.shape(g.between(1, 4));
    const TensorId x = g.input(shape);
    const int axis = g.between(0, rank_of(shape) - 1);
    if (g.one_in(3)) {
      return std::vector{g.op(g.one_in(2) ? Op::ARG_MAX : Op::ARG_MIN, {x, g.ints({axis})}, {},
                              Tensor{.type = g.one_in(2) ? kInt32 : kInt64})};
    }
    constexpr std::array kReductions = {Op::SUM, Op::MEAN, Op::REDUCE_MAX, Op::REDUCE_MIN};
    const int kind = g.between(0, 3);
    return maybe_add(
        g, g.op(kReductions[kind], {x, g.ints({axis, g.between(std::max(axis - 2, 0), axis)})},
                Options().set(opt::keep_dims, g.one_in(2)), kind < 2 ? std::optional(g.form()) : std::nullopt));
  });
}

TEST_P(TunedKernels, FindTheFirstOfEqualExtremesAndNeverALaterNan) {
  constexpr int kLength = 150;
  std::vector<float> values(std::size_t{3} * kLength, 1);
  values[9] = values[kLength] = values[2 * kLength + 140] = std::nanf("");
  values[37] = values[70] = values[101] = values[kLength + 5] = 2;
  for (const bool is_transposed : {false, true}) {
    DrawnGraph g(kFloat32, 0);
    const TensorId x = g.input({3, kLength});
    g.op(Op::ARG_MAX, {is_transposed ? g.transpose(x, {1, 0}) : x, g.ints({is_transposed ? 0 : 1})}, {},
         Tensor{.type = kInt32});
    const auto bytes = std::as_bytes(std::span(values));
    EXPECT_THAT(compare({.graphs = {g.graph}}, {{bytes.begin(), bytes.end()}}), testing::Contains("reduce"));
  }
}

TEST_P(TunedKernels, ResizeAsTheReferenceDoes) {
  DrawnCases{GetParam().cases, compare}.check("resize", kAlways, {kFloat32, kInt8, kUInt8}, [](DrawnGraph& g) {
    const int centring = g.between(0, 2);
    const TensorId image = g.input({g.between(1, 2), g.between(1, 9), g.between(1, 20), g.size()});
    return maybe_add(
        g, g.op(g.one_in(3) ? Op::RESIZE_NEAREST_NEIGHBOR : Op::RESIZE_BILINEAR,
                {image, g.ints({g.between(1, 20), g.between(1, 70)})},
                Options().set(opt::align_corners, centring == 1).set(opt::half_pixel_centers, centring == 2)));
  });
}

TEST_P(TunedKernels, TakeTheSoftmaxOfBytesAsTheReferenceDoes) {
  DrawnCases{GetParam().cases, compare}.check("softmax", kAlways, {kInt8, kUInt8}, [](DrawnGraph& g) {
    const TensorId x = g.input({g.size(), g.one_in(6) ? g.between(100, 3000) : g.size() + 15});
    Tensor output = g.form();
    output.quantization = {{1.0F / 256}, {integer_range(output.type).lowest}};
    return std::vector{g.op(Op::SOFTMAX, {x}, Options().set(opt::beta, g.one_in(4) ? 0.001F : 1), output)};
  });
}

TEST_P(TunedKernels, ApplyFunctionsAsTheReferenceDoes) {
  DrawnCases{GetParam().cases, compare}.check("function", kSometimes, {kFloat32}, [](DrawnGraph& g) {
    constexpr std::array kFunctions = {Op::LOG,         Op::SQRT, Op::RSQRT,      Op::EXP, Op::ELU,
                                       Op::LOG_SOFTMAX, Op::ABS,  Op::LEAKY_RELU, Op::SIN, Op::COS};
    const int kind = g.between(0, kFunctions.size());
    TensorId x =
        g.op(Op::MUL, {g.input(g.shape(g.between(1, 3))), g.number(std::exp2(static_cast<float>(g.between(-8, 4))))});
    if (kind < 3) x = g.op(Op::POW, {x, g.number(2)});
    if (kind == kFunctions.size()) return maybe_add(g, g.op(Op::POW, {x, g.number(2)}));
    return maybe_add(g, g.op(kFunctions[kind], {x}, Options().set(opt::alpha, g.one_in(2) ? 0.1F : 3)));
  });
}

TEST_P(TunedKernels, KeepFunctionsRightAtTheEndsOfTheFloats) {
  using Limits = std::numeric_limits<float>;
  const std::vector<float> values = {
      0,  1e-42F, Limits::min(),       1e-20F,       1e-3F, 1, 88.6F, 1e30F, Limits::max(), Limits::infinity(), -1e-6F,
      -1, -100,   -Limits::infinity(), std::nanf("")};
  using enum cpu::LineFunction;
  const std::map<cpu::LineFunction, double (*)(double)> formulas = {
      {kExp, std::exp},
      {kLog, std::log},
      {kRoot, std::sqrt},
      {kInverseRoot, [](double x) { return 1 / std::sqrt(x); }},
      {kElu, [](double x) { return x < 0 ? std::expm1(x) : x; }}};
  for (const auto& [function, formula] : formulas) {
    std::vector<float> results(values.size());
    GetParam().kernels.apply_function(std::as_bytes(std::span(values)).data(),
                                      std::as_writable_bytes(std::span(results)).data(),
                                      static_cast<int>(values.size()), function);
    for (std::size_t at = 0; at < values.size(); ++at) {
      const auto wanted = static_cast<float>(formula(values[at]));
      const float error = std::isfinite(wanted) ? 1e-5F * std::abs(wanted) + Limits::denorm_min() : 0;
      EXPECT_THAT(results[at], testing::NanSensitiveFloatNear(wanted, error))
          << static_cast<int>(function) << " of " << values[at];
    }
  }
}

TEST_P(TunedKernels, KeepSinesRightForAnyAngle) {
  using Limits = std::numeric_limits<float>;
  std::vector<float> angles = {0, 1e-30F, 8192, -8193, 1e9F, Limits::max(), -Limits::infinity(), std::nanf("")};
  for (int step = -2000; step < 2000; ++step) angles.push_back(std::sinh(static_cast<float>(step) / 190));
  for (const bool is_cosine : {false, true}) {
    std::vector<float> results(angles.size());
    GetParam().kernels.map_floats({.left = {std::as_bytes(std::span(angles)).data(), 0},
                                   .output = {std::as_writable_bytes(std::span(results)).data(), 0},
                                   .extent = {1, static_cast<int>(angles.size())}},
                                  is_cosine ? cpu::FloatFunction::kCosine : cpu::FloatFunction::kSine, {});
    for (std::size_t at = 0; at < angles.size(); ++at) {
      const double angle = angles[at];
      const auto wanted = static_cast<float>(is_cosine ? std::cos(angle) : std::sin(angle));
      EXPECT_THAT(results[at], testing::NanSensitiveFloatNear(wanted, std::abs(angle) < 1e-20 ? 0 : 2e-7F)) << angle;
    }
  }
}

TEST_P(TunedKernels, RunAnLstmAsTheReferenceDoes) {
  DrawnCases{GetParam().cases, compare}.check("lstm", kAlways, {kFloat32}, [](DrawnGraph& g) {
    const bool is_time_major = g.one_in(2);
    const Shape shape = {g.between(1, 4), g.between(1, 4), g.size()};
    const int cells = g.size();
    // A quantised state could round the other way, so integer weights are only for the data.
    const bool is_hybrid = g.one_in(2);
    std::vector<TensorId> inputs(24, kNoTensor);
    inputs[0] = g.input(shape);
    constexpr LstmOperands kAt;
    for (int gate = 0; gate < kLstmGates; ++gate) {
      inputs[kAt.weights(gate)] =
          g.constant(is_hybrid ? integer_weights(g, {cells, shape[2]}, 0, false) : g.form({cells, shape[2]}));
      inputs[kAt.recurrent(gate)] = g.op(Op::MUL, {g.constant(g.form({cells, cells})), g.number(0.1F)});
      inputs[kAt.bias(gate)] = g.constant(g.form({cells}));
    }
    for (const int state : {kAt.output_state, kAt.cell_state()})
      inputs[state] = g.graph.add(Tensor{.shape = {shape[is_time_major ? 1 : 0], cells}, .is_variable = true});
    const TensorId results = g.op(Op::UNIDIRECTIONAL_SEQUENCE_LSTM, inputs,
                                  Options()
                                      .set(opt::time_major, is_time_major)
                                      .set(opt::inner_activation, Activation::kTanh)
                                      .set(opt::cell_clip, g.one_in(2) ? 0.5F : 0));
    g.graph.nodes.back().has_side_effects = true;
    return std::vector{results};
  });
}

TEST_P(TunedKernels, QuantizeAsTheReferenceDoes) {
  DrawnCases{GetParam().cases, compare}.check("quantize", kAlways, {kInt8, kUInt8}, [](DrawnGraph& g) {
    return maybe_add(g, g.op(Op::QUANTIZE, {g.input(Tensor{.shape = g.shape(g.between(0, 3))})}, {}, g.form()));
  });
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const std::array<float, 9> corners = {0.5F,  -0.5F,     2.5F,       -2.5F,        0.49999997F,
                                        1e30F, kInfinity, -kInfinity, std::nanf("")};
  for (const auto& [type, zero] : {std::pair(kInt8, 3), {kInt16, 0}}) {
    DrawnGraph g(kInt8, 0);
    g.graph.outputs = {
        g.op(Op::QUANTIZE, {g.input(Tensor{.shape = {9}})}, {}, Tensor{.type = type, .quantization = {{1}, {zero}}})};
    const auto bytes = std::as_bytes(std::span(corners));
    EXPECT_THAT(compare({.graphs = {g.graph}}, {{bytes.begin(), bytes.end()}}), testing::Contains("quantize"));
  }
}

TEST_P(TunedKernels, DequantizeAndQuantizeAgainInAnyWidth) {
  DrawnCases{GetParam().cases, compare}.check("dequantize", kAlways, {kInt8, kUInt8}, [](DrawnGraph& g) {
    const Tensor wide{.type = kInt16, .quantization = {{g.one_in(2) ? 1e-3F : 1e-5F}, {0}}};
    const TensorId reals = g.op(Op::DEQUANTIZE, {g.input(g.shape(g.between(0, 3)))}, {}, Tensor{});
    const TensorId steps = g.op(Op::QUANTIZE, {reals}, {}, wide);
    return std::vector{steps, g.op(Op::DEQUANTIZE, {steps}, {}, Tensor{})};
  });
}

TEST_P(TunedKernels, MultiplyBatchesOfMatricesInAnyOrientation) {
  DrawnCases{GetParam().cases, compare}.check("gemm", kAlways, {kFloat32, kInt8}, [](DrawnGraph& g) {
    const int depth = g.size();
    Shape left = {g.one_in(2) ? 1 : 2, g.one_in(2) ? 1 : 3, g.size(), depth};
    Shape right = {g.one_in(2) ? 1 : 3, depth, g.size()};
    Options options = Options().set(opt::adjoint_left, g.one_in(2)).set(opt::adjoint_right, g.one_in(2));
    if (options.get(opt::adjoint_left)) std::swap(left[2], left[3]);
    if (options.get(opt::adjoint_right)) std::swap(right[1], right[2]);
    Tensor output = g.form();
    if (output.is_quantized()) output.quantization.scales[0] *= 100;
    return maybe_add(
        g, g.op(Op::BATCH_MATMUL, {g.input(left), g.one_in(3) ? g.constant(g.form(right)) : g.input(right)}, options,
                output));
  });
}

TEST_P(TunedKernels, ConnectFullyWithWeightsThatAreAnInput) {
  DrawnCases{GetParam().cases, compare}.check("gemm", kSometimes, {kFloat32, kInt8}, [](DrawnGraph& g) {
    const Shape shape = g.shape(3);
    Tensor output = g.form();
    if (output.is_quantized()) output.quantization.scales[0] *= 100;
    return maybe_add(g, g.op(Op::FULLY_CONNECTED, {g.input(shape), g.input({g.size(), shape[2]})},
                             Options().set(opt::keep_num_dims, g.one_in(2)), output));
  });
}

TEST_P(TunedKernels, MultiplyBatchesByIntegerWeights) {
  DrawnCases{GetParam().cases, compare}.check("dynamic-range", kAlways, {kFloat32}, [](DrawnGraph& g) {
    const Shape left = g.shape(3);
    const bool adjoint = g.one_in(2);
    const Tensor weights =
        integer_weights(g, adjoint ? Shape{g.size(), left[2]} : Shape{left[2], g.size()}, adjoint ? 0 : 1, false);
    return maybe_add(g, g.op(Op::BATCH_MATMUL, {g.input(left), g.constant(weights)},
                             Options().set(opt::adjoint_right, adjoint).set(opt::asymmetric_inputs, g.one_in(2))));
  });
}

TEST_P(TunedKernels, MultiplyFewRowsAndManyByLongRowsOfIntegers) {
  DrawnCases{GetParam().cases, compare}.check("dynamic-range", kAlways, {kFloat32}, [](DrawnGraph& g) {
    const int depth = 2 * g.between(1, 400);
    const int units = g.one_in(8) ? g.between(250, 1100) : g.size();
    Tensor weights = integer_weights(g, {units, depth}, 0, false);
    weights.type = g.one_in(4) ? kInt8 : kInt4;
    const TensorId x = g.input({g.one_in(2) ? g.between(1, 3) : g.size(), depth});
    return maybe_add(g, g.op(Op::FULLY_CONNECTED, {x, g.constant(weights), g.constant(g.form({units}))},
                             Options()
                                 .set(opt::asymmetric_inputs, g.one_in(2))
                                 .set(opt::activation, static_cast<Activation>(g.between(0, 3)))));
  });
}

TEST_P(TunedKernels, ConvolveSixteenBitsAsTheReferenceDoes) {
  DrawnCases{GetParam().cases, compare}.check("int16", kAlways, {kFloat32}, [](DrawnGraph& g) {
    const Op op = std::array{Op::CONV_2D, Op::DEPTHWISE_CONV_2D, Op::FULLY_CONNECTED}[g.between(0, 2)];
    const bool is_depthwise = op == Op::DEPTHWISE_CONV_2D;
    const Shape image = {g.between(1, 2), g.between(1, 9), g.between(1, 9),
                         g.one_in(5) ? g.between(500, 1100) : g.size()};
    const int channels = is_depthwise ? image[3] : g.size();
    Shape shape = {is_depthwise ? 1 : channels, g.between(1, 3), g.between(1, 3), image[3]};
    if (op == Op::FULLY_CONNECTED) shape = {channels, image[3]};
    Options options = Options().set(opt::stride_h, g.between(1, 2)).set(opt::stride_w, g.between(1, 3));
    options.set(opt::dilation_h, g.between(1, 2)).set(opt::activation, static_cast<Activation>(g.between(0, 1)));
    std::vector<std::int64_t> bias(channels);
    for (std::int64_t& value : bias) value = g.between(-1000000, 1000000);
    const Tensor form{.type = DataType::kInt16, .shape = image, .quantization = {{1}, {0}}};
    return std::vector{g.op(op,
                            {g.input(form), g.constant(integer_weights(g, shape, is_depthwise ? 3 : 0, false)),
                             g.graph.add(make_constant("", {channels}, bias))},
                            options, Tensor{.type = DataType::kInt16, .quantization = {{30}, {0}}})};
  });
}

TEST_P(TunedKernels, AddTheWeightsThatAreTooLargeForSixteenBitSums) {
  DrawnCases{GetParam().cases / 4, compare}.check("dynamic-range", kAlways, {kFloat32}, [](DrawnGraph& g) {
    const int depth = 8 * g.between(1, 12);
    Tensor weights = integer_weights(g, {g.between(20, 70), g.between(1, 3), g.between(1, 3), depth}, 0, false);
    weights.type = kInt8;
    std::vector<std::int8_t> values(weights.elements());
    const int bound = g.one_in(2) ? 64 : 32;
    const int rarity = g.one_in(2) ? 900 : 90;
    for (std::int8_t& value : values)
      value = static_cast<std::int8_t>((g.one_in(rarity) ? 127 : bound) * (g.one_in(4) ? -1 : 1));
    weights.data = Bytes(values);
    const TensorId bias = g.constant(g.form({weights.shape[0]}));
    const int side = g.one_in(2) ? 3 : 13;
    return std::vector{g.op(Op::CONV_2D,
                            {g.input({1, g.between(1, side), g.between(1, side), depth}), g.graph.add(weights), bias},
                            Options().set(opt::stride_h, 1).set(opt::stride_w, 1))};
  });
}

TEST_P(TunedKernels, ConvolveTransposedAlongImagesAndSignals) {
  const auto draw = [](bool has_integer_weights) {
    return [=](DrawnGraph& g) {
      const bool is_signal = g.one_in(2);
      const Shape image = {g.between(1, 2), is_signal ? 1 : g.between(1, 6), g.between(1, is_signal ? 300 : 6),
                           g.between(1, 9)};
      const Shape shape = {g.size(), is_signal ? 1 : g.between(1, 4), g.between(1, 8), image[3]};
      const Shape strides = {is_signal ? 1 : g.between(1, 3), g.between(1, 4)};
      Tensor weights = has_integer_weights ? integer_weights(g, shape, 0, false) : g.form(shape);
      if (has_integer_weights) weights.type = kInt8;
      const TensorId sizes = g.ints({image[0], image[1] * strides[0], image[2] * strides[1], shape[0]});
      return maybe_add(g, g.op(Op::TRANSPOSE_CONV, {sizes, g.constant(weights), g.input(image)},
                               Options().set(opt::stride_h, strides[0]).set(opt::stride_w, strides[1]), g.form()));
    };
  };
  DrawnCases{GetParam().cases / 4, compare}.check("gemm", kAlways, {kFloat32}, draw(false));
  DrawnCases{GetParam().cases / 4, compare}.check("dynamic-range", kAlways, {kFloat32}, draw(true));
}

TEST_P(TunedKernels, ConvolveWithIntegerWeightsAsTheReferenceDoes) {
  DrawnCases{GetParam().cases, compare}.check("dynamic-range", kAlways, {kFloat32}, [](DrawnGraph& g) {
    const int groups = g.one_in(6) ? 2 : 1;
    const bool is_depthwise = g.one_in(4);
    const Shape image = {g.between(1, 2), g.between(1, 12), g.between(1, 12), groups * g.size()};
    const int channels = is_depthwise ? image[3] : groups * g.size();
    const Shape shape = {is_depthwise ? 1 : channels, g.between(1, 3), g.between(1, 3),
                         is_depthwise ? channels : image[3] / groups};
    Options options = Options().set(opt::stride_h, g.between(1, 2)).set(opt::stride_w, g.between(1, 3));
    options.set(opt::dilation_h, g.between(1, 2)).set(opt::dilation_w, g.between(1, 2));
    options.set(opt::padding, image[1] > 4 && image[2] > 4 && g.one_in(2) ? Padding::kValid : Padding::kSame);
    options.set(opt::activation, static_cast<Activation>(g.between(0, 3)));
    const TensorId weights = g.constant(integer_weights(g, shape, is_depthwise ? 3 : 0, !is_depthwise));
    return maybe_add(g, g.op(is_depthwise ? Op::DEPTHWISE_CONV_2D : Op::CONV_2D,
                             {g.input(image), weights, g.constant(g.form({channels}))}, options));
  });
}

}  // namespace
}  // namespace hone
