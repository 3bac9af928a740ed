#include <array>
#include <cfloat>
#include <cmath>
#include <limits>

#include "cpu/tuned_kernels.h"

namespace hone {
namespace {

TEST_P(TunedKernels, ConvolveAsTheReferenceDoes) {
  check("gemm", [](RandomNet& net) { return std::vector{net.convolution(net.image())}; });
}

TEST_P(TunedKernels, ConvolveDepthwiseAsTheReferenceDoes) {
  check("depthwise", [](RandomNet& net) { return std::vector{net.depthwise(net.image())}; });
}

TEST_P(TunedKernels, ConnectFullyAsTheReferenceDoes) {
  check("gemm", [](RandomNet& net) { return std::vector{net.fully_connected(net.image())}; });
}

TEST_P(TunedKernels, ConvolveTransposedAsTheReferenceDoes) {
  check("gemm", [](RandomNet& net) {
    return std::vector{net.transposed_convolution(
        net.input({net.between(1, 2), net.between(1, 9), net.between(1, 9), net.between(1, 20)}))};
  });
}

TEST_P(TunedKernels, MultiplyByIntegerWeightsAsTheReferenceDoes) {
  check("dynamic-range", [](RandomNet& net) { return std::vector{net.hybrid(net.image())}; }, {DataType::kFloat32});
}

TEST_P(TunedKernels, MultiplyMatricesAsTheReferenceDoes) {
  check("gemm", [](RandomNet& net) { return std::vector{net.elementwise(net.matmul(net.image()))}; },
        {DataType::kFloat32});
}

TEST_P(TunedKernels, TakeTheSoftmaxAsTheReferenceDoes) {
  check("softmax", [](RandomNet& net) { return std::vector{net.softmax(net.image())}; }, {DataType::kFloat32});
}

TEST_P(TunedKernels, PoolAsTheReferenceDoes) {
  check("pool", [](RandomNet& net) { return std::vector{net.pool(net.image())}; });
}

TEST_P(TunedKernels, PoolMoreBytesThanSixteenBitsCanSum) {
  check("pool",
        [](RandomNet& net) {
          const int side = net.between(15, 34);
          const TensorId input = net.input({1, side + 1, side, net.between(1, 70)});
          const Options options = Options()
                                      .set(opt::padding, Padding::kValid)
                                      .set(opt::stride_h, 1)
                                      .set(opt::stride_w, 1)
                                      .set(opt::filter_h, side)
                                      .set(opt::filter_w, side);
          return std::vector{net.add(Op::AVERAGE_POOL_2D, {input}, options, net.graph().tensors[input].quantization)};
        },
        {DataType::kInt8, DataType::kUInt8});
}

TEST_P(TunedKernels, AverageAsTheReferenceDoes) {
  check("mean", [](RandomNet& net) { return std::vector{net.mean(net.image())}; });
}

TEST_P(TunedKernels, MapElementsAsTheReferenceDoes) {
  check("elementwise", [](RandomNet& net) { return std::vector{net.elementwise(net.image())}; });
}

TEST_P(TunedKernels, TakeThePaddingBeforeAConvolution) {
  check("PAD+CONV_2D", [](RandomNet& net) {
    const TensorId padded = net.pad(net.image());
    return std::vector{net.one_in(2) ? net.convolution(padded) : net.depthwise(padded)};
  });
}

TEST_P(TunedKernels, SkipThePaddingBeforeAPoolOnlyIfItCannotBeTheMaximum) {
  const auto draw = [](RandomNet& net, Op op) {
    // A pool is a simple node with any activation.
    const TensorId image = net.pool(net.image());
    const Quantization quantization = net.graph().tensors[image].quantization;
    const std::vector cells = {0, 0, net.between(0, 2), net.between(0, 2), net.between(0, 2), net.between(0, 2), 0, 0};
    std::vector inputs = {image, net.graph().add(make_constant("", {4, 2}, cells))};
    if (op == Op::PADV2) {
      const int kind = net.between(0, 3);
      Tensor filler = net.type() == DataType::kFloat32
                          ? make_constant("", {}, std::vector{std::array{-HUGE_VALF, -FLT_MAX, -1.0F, 0.5F}[kind]})
                          : make_constant("", {}, std::vector{std::array<std::uint8_t, 4>{0, 1, 128, 140}[kind]});
      filler.type = net.type();
      filler.quantization = quantization;
      inputs.push_back(net.graph().add(std::move(filler)));
    }
    const TensorId output = net.pool(net.add(op, inputs, {}, quantization));
    // No mean of the lowest floats could be compared.
    if (op == Op::PADV2) net.graph().nodes.back().op = Op::MAX_POOL_2D;
    return std::vector{output};
  };
  check("PAD+MAX_POOL_2D", [&](RandomNet& net) { return draw(net, Op::PAD); });
  check("PADV2+MAX_POOL_2D", [&](RandomNet& net) { return draw(net, Op::PADV2); });
}

TEST_P(TunedKernels, FuseChainsAndStillGiveInnerOutputs) {
  check("gemm", [](RandomNet& net) {
    constexpr std::array kLayers = {&RandomNet::convolution, &RandomNet::depthwise, &RandomNet::pool, &RandomNet::mean};
    std::vector<TensorId> outputs;
    TensorId tensor = net.image();
    for (int layers = 0; layers < 2; ++layers) {
      tensor = (net.*kLayers[net.between(0, kLayers.size() - 1)])(tensor);
      for (int links = net.between(0, 3); links > 0; --links) {
        if (net.one_in(6)) outputs.push_back(tensor);
        tensor = net.elementwise(tensor);
      }
    }
    outputs.push_back(tensor);
    return outputs;
  });
}

TEST_P(TunedKernels, KeepTheLogisticRightAtTheEndsOfTheFloats) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const std::vector<float> input = {-kInfinity, -1e30F, -100, -20, 0, 20, 100, 1e30F, kInfinity, std::nanf("")};
  std::vector<float> output(input.size());
  const cpu::Source source{std::as_bytes(std::span(input)).data(), 0};
  GetParam().kernels.map_floats({source, source, false, {std::as_writable_bytes(std::span(output)).data(), 0}, {1, 10}},
                                cpu::FloatFunction::kLogistic, {});
  EXPECT_THAT(output, testing::ElementsAre(0, 0, 0, testing::FloatNear(2.0611536e-9F, 1e-14F), 0.5F, 1, 1, 1, 1,
                                           testing::IsNan()));
}

}  // namespace
}  // namespace hone
