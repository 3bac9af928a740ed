// The convolutions that do less than the plain product, on the inputs that they count on and on those that they do not.

#include <algorithm>
#include <array>

#include "cpu/tuned_kernels.h"
#include "ops/schema/option_keys.h"

namespace hone {
namespace {

constexpr int kLowestByte = -128;

Options plain_window(RandomNet& net) {
  return Options()
      .set(opt::padding, net.one_in(2) ? Padding::kSame : Padding::kValid)
      .set(opt::stride_h, 1)
      .set(opt::stride_w, 1);
}

TensorId any_convolution(RandomNet& net, TensorId input, int channels) {
  const int most_taps = net.one_in(2) ? 1 : 3;
  const Shape weights = {channels, net.between(1, most_taps), net.between(1, most_taps),
                         net.graph().tensors[input].shape[3]};
  return net.linear(Op::CONV_2D, input, weights, 0, net.window_options(input, weights[1], weights[2], true));
}

void fill_weights(RandomNet& net, int value) {
  Tensor& weights = net.graph().tensors[net.graph().nodes.back().inputs[1]];
  weights.data = Bytes(std::vector(weights.byte_size(), static_cast<std::byte>(value)));
}

TEST_P(TunedKernels, ConvolveByWinogradAsTheReferenceDoes) {
  check(
      "winograd",
      [](RandomNet& net) {
        const int taps = net.type() == DataType::kFloat32 && net.one_in(4) ? 5 : 3;
        const Shape shape = {net.one_in(8) ? 2 : 1, net.between(taps, 16), net.between(taps, net.one_in(16) ? 250 : 20),
                             net.between(16, 40)};
        TensorId input = net.input(shape);
        if (net.one_in(4)) input = net.pad(input);
        const Shape weights = {net.between(8, 70), taps, taps, net.graph().tensors[input].shape[3]};
        const TensorId output = net.linear(Op::CONV_2D, input, weights, 0, plain_window(net));
        if (net.one_in(3))
          return std::vector{net.add(Op::ADD, {output, net.input(Shape(net.graph().tensors[output].shape))}, {},
                                     net.random_quantization(0.05F))};
        return std::vector{output};
      },
      GetParam().kernels.gemm_int8.run == nullptr ? std::vector{DataType::kFloat32, DataType::kInt8, DataType::kUInt8}
                                                  : std::vector{DataType::kFloat32});
}

TEST_P(TunedKernels, ConvolveByWinogradAlongOneAxisAsTheReferenceDoes) {
  check("winograd_1d",
        [](RandomNet& net) {
          const bool is_signal = net.one_in(2);
          const int taps = net.between(3, net.one_in(3) ? 14 : 7);
          const int dilation = net.one_in(2) ? 1 : net.between(2, is_signal ? 5 : 2);
          Shape shape = {net.one_in(8) ? 2 : 1, (taps - 1) * dilation + net.between(1, is_signal ? 500 : 24),
                         is_signal ? 1 : net.between(2, net.one_in(6) ? 60 : 12), net.between(24, 40)};
          Shape weights = {net.between(17, net.one_in(4) ? 80 : 34), taps, 1, shape[3]};
          const bool is_row = net.one_in(2);
          if (is_row) {
            std::swap(shape[1], shape[2]);
            std::swap(weights[1], weights[2]);
          }
          TensorId input = net.input(shape);
          if (net.one_in(5)) input = net.pad(input);
          weights[3] = net.graph().tensors[input].shape[3];
          const TensorId output =
              net.linear(Op::CONV_2D, input, weights, 0,
                         plain_window(net).set(is_row ? opt::dilation_w : opt::dilation_h, dilation));
          if (!net.one_in(3)) return std::vector{output};
          return std::vector{net.add(Op::ADD, {output, net.input(Shape(net.graph().tensors[output].shape))}, {}, {})};
        },
        {DataType::kFloat32});
}

TEST_P(TunedKernels, StayExactWhereWinogradsSumsAreLargest) {
  // The larger tile holds the sums of 115 such channels, and not those of 116.
  for (const int depth : {112, 115, 116, 128}) {
    for (const int weight : {127, -127}) {
      RandomNet net(DataType::kInt8, depth);
      const TensorId input = net.input({1, 16, 16, depth});
      net.graph().tensors[input].quantization.zero_points = {kLowestByte};
      const TensorId output = net.linear(Op::CONV_2D, input, {32, 3, 3, depth}, 0, plain_window(net));
      fill_weights(net, weight);
      Node& node = net.graph().nodes.back();
      node.inputs.resize(2);
      node.options.set(opt::activation, Activation::kNone);
      net.graph().tensors[node.inputs[1]].quantization = {{1.0F / (1 << 19)}, {0}};
      net.graph().tensors[output].quantization = {net.graph().tensors[input].quantization.scales, {0}};
      compare(net.finish({output}), {std::vector(std::size_t{16} * 16 * depth, std::byte{127})});
    }
  }
}

TEST_P(TunedKernels, ConvolveToFewChannelsAsTheReferenceDoes) {
  check("dots",
        [](RandomNet& net) {
          const TensorId input =
              net.input({net.between(1, 2), net.between(1, 20), net.between(1, 30), net.between(3, 70)});
          const TensorId output = any_convolution(net, input, net.between(1, 4));
          return std::vector{net.one_in(3) ? net.elementwise(output) : output};
        },
        {DataType::kFloat32});
}

TEST_P(TunedKernels, MultiplyOneRowAsTheReferenceDoes) {
  check("gemm", [](RandomNet& net) {
    const int side = net.between(1, 2);
    const TensorId input = net.input({1, side, side, net.between(1, 90)});
    const Shape weights = {net.between(60, 600), side, side, net.graph().tensors[input].shape[3]};
    return std::vector{net.linear(Op::CONV_2D, input, weights, 0, plain_window(net))};
  });
}

TEST_P(TunedKernels, ConvolveSequencesDepthwiseAsTheReferenceDoes) {
  check("depthwise", [](RandomNet& net) {
    Shape shape = {net.between(1, 2), net.between(1, 150), 1, net.between(1, 80)};
    Shape weights = {1, net.one_in(2) ? net.between(3, 5) : net.between(1, 31), 1, shape[3]};
    if (net.one_in(2)) {
      std::swap(shape[1], shape[2]);
      std::swap(weights[1], weights[2]);
    }
    const TensorId input = net.input(shape);
    return std::vector{
        net.linear(Op::DEPTHWISE_CONV_2D, input, weights, 3, net.window_options(input, weights[1], weights[2], true))};
  });
}

TEST_P(TunedKernels, ConvolveDepthwiseWithDilationAndWeightsBeyondAByte) {
  check("depthwise",
        [](RandomNet& net) {
          const int taps = net.one_in(3) ? 5 : 3;
          const int channels = net.between(1, 50);
          const TensorId input = net.input({1, net.between(4, 26), net.between(4, net.one_in(6) ? 110 : 20), channels});
          Options window = plain_window(net).set(opt::padding, Padding::kSame);
          window.set(opt::dilation_h, net.between(1, 4)).set(opt::dilation_w, net.between(1, 3));
          const TensorId output = net.linear(Op::DEPTHWISE_CONV_2D, input, {1, taps, taps, channels}, 3, window);
          Tensor& weights = net.graph().tensors[net.graph().nodes.back().inputs[1]];
          if (net.type() == DataType::kUInt8 && net.one_in(2)) {
            // As in trained models, few are far from the zero point.
            std::vector<std::uint8_t> values(weights.elements());
            for (std::uint8_t& value : values)
              value = static_cast<std::uint8_t>(net.one_in(200) ? net.between(0, 255) : net.between(100, 156));
            weights.data = Bytes(values);
            weights.quantization.zero_points = {net.between(30, 226)};
          }
          return std::vector{output};
        },
        {DataType::kInt8, DataType::kUInt8});
}

TEST_P(TunedKernels, SkipZerosAsIfTheyWereMultiplied) {
  if (GetParam().kernels.sparse.panel_vectors == 0) GTEST_SKIP() << "it has no such product";
  check("sparse",
        [](RandomNet& net) {
          const TensorId input =
              net.input({net.between(1, 2), net.between(1, 9), net.between(1, 14), net.between(32, 150)});
          // About a half, two thirds or most of them become zeros.
          const TensorId level =
              net.graph().add(make_constant("", {}, std::vector{0.7F * static_cast<float>(net.between(0, 2))}));
          const TensorId rectified = net.add(Op::RELU, {net.add(Op::SUB, {input, level}, {}, {})}, {}, {});
          const int channels = net.one_in(2) ? net.between(41, 220) : 16 * net.between(7, 21);
          const TensorId output =
              net.one_in(4) ? net.fully_connected(rectified) : any_convolution(net, rectified, channels);
          return std::vector{net.one_in(3) ? net.elementwise(output) : output};
        },
        {DataType::kFloat32});
}

TEST_P(TunedKernels, TakeADeepWindowInBlocks) {
  if (GetParam().kernels.paired.multiply != nullptr) GTEST_SKIP() << "it pairs such layers";
  check(
      "gemm",
      [](RandomNet& net) {
        const int height = net.between(1, 3);
        const int width = net.between(1, 2);
        const int depth = net.between(770, 1700) / (net.one_in(4) ? width : height * width);
        const TensorId input = net.input({1, net.between(9, 11), net.between(8, 9), depth});
        const Options options = plain_window(net).set(opt::stride_h, 2).set(opt::stride_w, 2);
        return std::vector{net.linear(Op::CONV_2D, input, {16 * net.between(1, 5), height, width, depth}, 0, options)};
      },
      {DataType::kFloat32});
}

TEST_P(TunedKernels, BoundSumsExactlyHoweverManyBytesAreLarge) {
  const cpu::KernelTable& kernels = GetParam().kernels;
  if (kernels.bounded_signed.gemm_quads == nullptr || kernels.gemm_int8.run != nullptr)
    GTEST_SKIP() << "it has no need to";
  std::set<std::string> used;
  for (int seed = 0; seed < 3 * GetParam().cases && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomNet net(seed % 3 == 0 ? DataType::kUInt8 : DataType::kInt8, seed);
    const bool is_signed = net.one_in(2);
    const int middle = net.type() == DataType::kUInt8 ? 128 : 0;
    const TensorId input =
        net.input({net.between(1, 2), net.between(4, 18), net.between(4, 18), 8 * net.between(2, 9)});
    net.graph().tensors[input].quantization.zero_points = {
        middle + (is_signed ? net.between(-20, 20) : kLowestByte + net.between(0, 40))};
    const TensorId output = any_convolution(net, net.one_in(4) ? net.pad(input) : input,
                                            net.one_in(2) ? net.between(1, 40) : net.between(96, 120));
    if (net.one_in(4)) fill_weights(net, middle + (net.one_in(2) ? 127 : -128));

    // The small bytes come just up to the bound of a quad or of a pair.
    constexpr std::array kRarities = {1, 8, 40, 300};
    const int rarity = kRarities[net.between(0, kRarities.size() - 1)];
    const int sign = net.one_in(2) ? 1 : -1;
    const int small = net.one_in(3) ? 128 : 64;
    std::vector<std::byte> bytes(net.graph().tensors[input].byte_size());
    for (std::byte& value : bytes) {
      const int size = net.one_in(rarity) ? net.between(small + 1, 255) : std::min(net.between(0, 2 * small), small);
      value = static_cast<std::byte>(
          middle + (is_signed ? (size + 1) / 2 * (net.one_in(3) ? -sign : sign) : kLowestByte + size));
    }
    used.merge(compare(net.finish({output}), {bytes}));
  }
  EXPECT_THAT(used, testing::Contains("bounded"));
}

TEST_P(TunedKernels, AddEveryPairOfBytesAsTheReferenceDoes) {
  std::vector<std::byte> left;
  std::vector<std::byte> right;
  for (int pair = 0; pair < 1 << 16; ++pair) {
    left.push_back(static_cast<std::byte>(pair));
    right.push_back(static_cast<std::byte>(pair >> 8));
  }
  for (int seed = 0; seed < GetParam().cases / 2 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomNet net(seed % 2 == 0 ? DataType::kInt8 : DataType::kUInt8, seed);
    const std::vector inputs = {net.input({1 << 16}), net.input({1 << 16})};
    Quantization result = net.random_quantization(net.one_in(4) ? 0.001F : 0.04F);
    if (net.one_in(4)) {
      // Half of all results are then ties.
      net.graph().tensors[inputs[1]].quantization.scales = net.graph().tensors[inputs[0]].quantization.scales;
      result.scales = {2 * net.scale_of(inputs[0])};
    }
    compare(net.finish({net.add(net.one_in(3) ? Op::SUB : Op::ADD, inputs, {}, result)}), {left, right});
  }
}

}  // namespace
}  // namespace hone
