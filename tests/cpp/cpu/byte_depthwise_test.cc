// The common 8-bit depthwise windows, for which Arm has integer kernels that are chosen by the range of the weights.

#include <algorithm>

#include "cpu/tuned_kernels.h"
#include "ops/schema/option_keys.h"

namespace hone {
namespace {

TensorId square_depthwise(RandomNet& net, int taps, int stride, const Shape& image) {
  const TensorId input = net.input(image);
  Options options = net.window_options(input, taps, taps, false);
  options.set(opt::stride_w, stride);
  return net.linear(Op::DEPTHWISE_CONV_2D, input, {1, taps, taps, image[3]}, 3, options);
}

Tensor& last_weights(RandomNet& net) { return net.graph().tensors[net.graph().nodes.back().inputs[1]]; }

TEST_P(TunedKernels, ConvolveBytesDepthwiseUnderSquareWindows) {
  check("depthwise",
        [](RandomNet& net) {
          const Shape image = {1, net.between(1, 6), net.between(1, 19), 8 * net.between(1, net.one_in(4) ? 10 : 3)};
          const int taps = net.one_in(2) ? 3 : 5;
          const TensorId output = square_depthwise(net, taps, net.between(1, 2), image);
          if (net.type() == DataType::kInt8 && !net.one_in(4)) {
            // As converters write them.
            const std::span<const std::int8_t> drawn = last_weights(net).data.as<std::int8_t>();
            std::vector<std::int8_t> weights(drawn.begin(), drawn.end());
            std::ranges::replace(weights, -128, -127);
            last_weights(net).data = Bytes(std::move(weights));
          }
          return std::vector{output};
        },
        {DataType::kInt8, DataType::kUInt8});
}

TEST_P(TunedKernels, StayExactWhereDepthwiseProductsAreLargest) {
  for (const int taps : {3, 5}) {
    for (const int stride : {1, 2}) {
      for (const int weight : {-128, -127, 127}) {
        RandomNet net(DataType::kInt8, taps + stride);
        const TensorId output = square_depthwise(net, taps, stride, {1, 7, 11, 8});
        last_weights(net).data = Bytes(std::vector(last_weights(net).byte_size(), static_cast<std::byte>(weight)));
        last_weights(net).quantization = {{1.0F / (1 << 13)}, {0}};
        net.graph().nodes.back().inputs.resize(2);
        net.graph().nodes.back().options.set(opt::activation, Activation::kNone);
        Quantization& input = net.graph().tensors[net.graph().inputs[0]].quantization;
        input.zero_points = {0};
        net.graph().tensors[output].quantization = input;
        compare(net.finish({output}), {std::vector(std::size_t{7} * 11 * 8, std::byte{0x80})});
      }
    }
  }
}

}  // namespace
}  // namespace hone
