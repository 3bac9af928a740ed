// What is gained across layers: bands of rows, strides that move up, and writing into a concatenation.

#include "cpu/tuned_kernels.h"
#include "ops/schema/option_keys.h"

namespace hone {
namespace {

TensorId pointwise(RandomNet& net, TensorId input, int channels) {
  const Options options = Options().set(opt::padding, Padding::kSame).set(opt::stride_h, 1).set(opt::stride_w, 1);
  return net.linear(Op::CONV_2D, input, {channels, 1, 1, net.graph().tensors[input].shape[3]}, 0, options);
}

/// The finished net, and random bytes for its inputs.
std::pair<Module, std::vector<std::vector<std::byte>>> with_inputs(RandomNet& net,
                                                                   const std::vector<TensorId>& outputs) {
  Module module = net.finish(outputs);
  std::vector<std::vector<std::byte>> inputs;
  for (const TensorId id : module.main().inputs) inputs.push_back(net.random_bytes(module.main().tensors[id]));
  return {std::move(module), std::move(inputs)};
}

TEST_P(TunedKernels, RunChainsByBandsAsTheReferenceRunsTheirLayers) {
  std::set<std::string> used;
  for (int seed = 0; seed < GetParam().cases / 3 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomNet net(seed % 4 == 0 ? DataType::kInt8 : seed % 8 == 1 ? DataType::kUInt8 : DataType::kFloat32, seed);
    // Only large tensors are put in rings.
    const int width = net.between(9, 70);
    const int channels = net.between(13, 50);
    const int elements = net.between(410'000, 450'000) / static_cast<int>(element_size(net.type()));
    TensorId tensor = net.input({net.one_in(8) ? 2 : 1, elements / width / channels, width, net.between(1, 4)});
    std::vector<TensorId> outputs;
    tensor = pointwise(net, tensor, channels);
    for (int layers = net.between(1, 3); layers > 0; --layers) {
      if (net.one_in(3)) tensor = net.elementwise(tensor);
      if (net.one_in(10)) outputs.push_back(tensor);
      if (net.one_in(4)) tensor = net.pad(tensor);
      const int kind = net.between(0, 4);
      tensor = kind == 0   ? net.pool(tensor)
               : kind == 1 ? pointwise(net, tensor, net.between(9, 24))
                           : net.depthwise(tensor);
    }
    const Shape weights = {net.between(1, 4), net.between(1, 3), net.between(1, 2),
                           net.graph().tensors[tensor].shape[3]};
    outputs.push_back(
        net.linear(Op::CONV_2D, tensor, weights, 0, net.window_options(tensor, weights[1], weights[2], true)));
    used.merge(std::apply(compare, with_inputs(net, outputs)));
  }
  EXPECT_THAT(used, testing::Contains("chain"));
}

TEST_P(TunedKernels, LeaveOutThePixelsThatAStrideStepsOver) {
  check("STRIDED_SLICE", [](RandomNet& net) {
    const auto stepping = [](int y, int x) {
      return Options().set(opt::padding, Padding::kSame).set(opt::stride_h, y).set(opt::stride_w, x);
    };
    const int depth = net.between(1, 12);
    const TensorId input = net.input({net.between(1, 2), net.between(1, 12), net.between(1, 12), depth});
    TensorId tensor =
        net.one_in(2) ? net.linear(Op::CONV_2D, input, {depth, net.between(1, 4), 3, depth}, 0, stepping(1, 1)) : input;
    std::vector<TensorId> outputs;
    if (net.one_in(8) && tensor != input) outputs.push_back(tensor);
    tensor = pointwise(net, tensor, depth);
    tensor = net.add(Op::ADD, {net.one_in(4) ? tensor : input, tensor}, {}, net.random_quantization(0.05F));
    if (net.one_in(2)) tensor = net.elementwise(tensor);
    if (net.one_in(4)) tensor = net.depthwise(tensor);
    const Options options = stepping(net.between(1, 3), net.between(2, 3));
    const Shape weights = {net.between(1, 9), 1, 1, net.graph().tensors[tensor].shape[3]};
    for (int readers = net.between(1, 2); readers > 0; --readers)
      outputs.push_back(net.linear(Op::CONV_2D, tensor, weights, 0, net.one_in(8) ? stepping(2, 1) : options));
    return outputs;
  });
}

TEST_P(TunedKernels, WriteIntoAConcatenation) {
  constexpr int kEnoughForBothWays = 20;
  std::set<std::string> used;
  for (int seed = 0; seed < std::max(GetParam().cases, kEnoughForBothWays) && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomNet net(seed % 2 == 0 ? DataType::kInt8 : DataType::kFloat32, seed);
    const TensorId input =
        net.input({net.between(1, 2), net.between(1, 14), net.between(1, 14), 8 * net.between(1, 5)});
    const Quantization common = net.graph().tensors[input].quantization;
    const Options same = Options().set(opt::padding, Padding::kSame).set(opt::stride_h, 1).set(opt::stride_w, 1);
    const int depth = net.graph().tensors[input].shape[3];
    std::vector<TensorId> outputs;
    std::vector<TensorId> parts;
    for (int left = net.between(1, 4); left > 0; --left) {
      const int kind = net.between(0, 5);
      TensorId part = kind == 0   ? input
                      : kind == 1 ? net.linear(Op::DEPTHWISE_CONV_2D, input, {1, 3, 3, depth}, 3, same)
                      : kind == 2 ? net.linear(Op::CONV_2D, input, {net.between(1, 40), 3, 3, depth}, 0, same)
                                  : pointwise(net, input, net.between(1, 70));
      if (net.one_in(4)) part = net.elementwise(part);
      net.graph().tensors[part].quantization = common;
      if (part != input && net.one_in(8)) outputs.push_back(part);
      parts.insert(parts.end(), net.one_in(8) ? 2 : 1, part);
    }
    outputs.push_back(net.add(Op::CONCATENATION, parts, Options().set(opt::axis, net.one_in(2) ? 3 : -1), common));
    const std::set<std::string> ran = std::apply(compare, with_inputs(net, outputs));
    used.insert(ran.contains("CONCATENATION") ? "copied" : "in place");
  }
  EXPECT_THAT(used, testing::ElementsAre("copied", "in place"));
}

}  // namespace
}  // namespace hone
