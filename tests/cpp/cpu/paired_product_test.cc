// The product that trades multiplications for additions, on inputs that it counts on and on those that it does not.

#include <cmath>
#include <random>

#include "backends/cpu/cpu_backend.h"
#include "cpu/tuned_kernels.h"
#include "runtime/program.h"

namespace hone {
namespace {

/// A fully connected layer, whose every output is held to its own terms and not to the tensor's largest value.
struct PlainLayer {
  static constexpr int kRows = 9;
  static constexpr int kDepth = 800;
  static constexpr int kChannels = 100;

  PlainLayer() {
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test is to be repeated.
    std::normal_distribution<float> normal;
    for (float& value : inputs) value = normal(random);
    for (float& value : weights) value = normal(random);
  }

  float& input(int row, int place) { return inputs[row * kDepth + place]; }
  float& weight(int channel, int place) { return weights[channel * kDepth + place]; }

  /// Returns the kernel that ran.
  std::string expect_accurate(const cpu::KernelTable& kernels) {
    Graph graph;
    graph.inputs = {graph.add(Tensor{.shape = {kRows, kDepth}})};
    graph.outputs = {graph.add(Tensor{.shape = {kRows, kChannels}})};
    const TensorId stored = graph.add(make_constant("", {kChannels, kDepth}, weights));
    graph.add(Node{.op = Op::FULLY_CONNECTED, .inputs = {graph.inputs[0], stored}, .outputs = graph.outputs});
    const Module module{.graphs = {graph}};
    const CpuBackend backend(kernels);
    Program program(Session::of(module, backend));
    std::ranges::copy(std::as_bytes(std::span(inputs)), program.input(0).bytes().begin());
    std::string kernel;
    program.profile([&](const StepInfo& step) { kernel = step.kernel; });
    const Bytes got = program.output(0).as_constant();
    for (int at = 0; at < kRows * kChannels && !testing::Test::HasFailure(); ++at) {
      double sum = 0;
      double squares = 0;
      for (int place = 0; place < kDepth; ++place) {
        const double term = double{input(at / kChannels, place)} * weight(at % kChannels, place);
        sum += term;
        squares += term * term;
      }
      if (std::isfinite(sum)) {
        EXPECT_NEAR(got.as<float>()[at], sum, 2e-5 * std::sqrt(squares)) << at;
      } else {
        EXPECT_THAT(got.as<float>()[at], testing::NanSensitiveFloatEq(static_cast<float>(sum))) << at;
      }
    }
    return kernel;
  }

  std::vector<float> inputs = std::vector<float>(std::size_t{kRows} * kDepth);
  std::vector<float> weights = std::vector<float>(std::size_t{kChannels} * kDepth);
};

#define SKIP_WITHOUT_PAIRS() \
  if (GetParam().kernels.paired.multiply == nullptr) GTEST_SKIP() << "it has no such product"

TEST_P(TunedKernels, MultiplyInPairsAsTheReferenceDoes) {
  SKIP_WITHOUT_PAIRS();
  check(
      "paired",
      [](RandomNet& net) {
        const int taps = net.between(1, 3);
        const int side = net.one_in(12) ? 250 : 7;
        const int depth = side > 7 ? 66 : net.between(22, net.one_in(5) ? 900 / taps : 130);
        TensorId input = net.input({net.between(1, 2), net.between(1, side > 7 ? 1 : 6), net.between(3, side), depth});
        if (net.one_in(4)) input = net.pad(input);
        const Shape weights = {net.between(81, 260), 1, taps, net.graph().tensors[input].shape[3]};
        const TensorId output = net.linear(Op::CONV_2D, input, weights, 0, net.window_options(input, 1, taps, true));
        return std::vector{net.one_in(2) ? net.elementwise(output) : output};
      },
      {DataType::kFloat32});
}

TEST_P(TunedKernels, KeepThePairsDigitsWhateverTheUnits) {
  SKIP_WITHOUT_PAIRS();
  PlainLayer layer;
  for (int place = 0; place < PlainLayer::kDepth; ++place) {
    const float unit = std::pow(10.0F, static_cast<float>(place % 9 - 4));
    for (int row = 0; row < PlainLayer::kRows; ++row) {
      float& value = layer.input(row, place);
      value = (row % 2 == 0 ? std::abs(value) : value) * unit * std::pow(1e3F, static_cast<float>(row - 4));
    }
    for (int channel = 0; channel < PlainLayer::kChannels; ++channel)
      layer.weight(channel, place) *= channel == 3 ? 0 : std::pow(10.0F, static_cast<float>(channel % 11 - 5)) / unit;
  }
  EXPECT_EQ(layer.expect_accurate(GetParam().kernels), "paired");
}

TEST_P(TunedKernels, LetNoHugeInputSpoilThePairsThatIgnoreIt) {
  SKIP_WITHOUT_PAIRS();
  PlainLayer layer;
  for (int channel = 0; channel < PlainLayer::kChannels; ++channel) {
    for (int place = 0; place < PlainLayer::kDepth; ++place)
      layer.weight(channel, place) *= place == 5 && channel % 2 == 0 ? 0 : 0.01F;
  }
  const std::array huge = {1e5F, 1e12F, 1e30F, -3.4e38F, INFINITY, NAN};
  for (int row = 0; row < std::ssize(huge); ++row) layer.input(row + 1, 5) = huge[row];
  for (int place = 100; place < 140; ++place) {
    layer.weight(1, place) = 0;
    layer.input(7, place) *= 1e9F;
  }
  std::fill_n(&layer.input(8, 0), PlainLayer::kDepth, 0.0F);
  EXPECT_EQ(layer.expect_accurate(GetParam().kernels), "paired");
}

TEST_P(TunedKernels, PairNoWeightsThatSelectOrCount) {
  SKIP_WITHOUT_PAIRS();
  PlainLayer selecting;
  std::fill_n(&selecting.weight(7, 0), PlainLayer::kDepth / 2, 0.0F);
  for (int place = 0; place < PlainLayer::kDepth / 2; ++place) selecting.input(0, place) *= 1e9F;
  EXPECT_EQ(selecting.expect_accurate(GetParam().kernels), "gemm");
  PlainLayer counting;
  for (float& weight : counting.weights) weight = std::round(100 * weight);
  EXPECT_EQ(counting.expect_accurate(GetParam().kernels), "gemm");
}

}  // namespace
}  // namespace hone
