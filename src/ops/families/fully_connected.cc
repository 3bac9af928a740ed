// FULLY_CONNECTED: rows of the input times weights of shape [units, depth].

#include "ops/linear.h"
#include "ops/operator.h"
#include "ops/option_keys.h"

namespace hone {
namespace {

using namespace types;

constexpr OptionKey<std::int8_t> kWeightsFormat{"weights_format"};
constexpr OptionKey<bool> kAsymmetricInputs{"asymmetric_quantize_inputs"};

Shapes fully_connected_shape(const ShapeContext& context) {
  Shape shape = context.shape(0);
  const Shape& weights = context.shape(1, 2);
  require(context.option(kWeightsFormat) == 0, "shuffled weights are not supported");
  require(element_count(weights) != 0, "its weights are empty");
  require(!shape.empty(), "its input is a scalar");
  check_bias(context, 2, weights[0]);
  if (context.option(opt::keep_num_dims)) {
    unify_sizes(shape.back(), weights[1], "the depths of the input and of the weights");
    shape.back() = weights[0];
    return {shape};
  }
  if (!is_known(shape) || weights[1] == kUnknownSize) return {{kUnknownSize, weights[0]}};
  require(element_count(shape) % weights[1] == 0, "an input of shape {} does not divide into rows of {}",
          to_string(shape), weights[1]);
  return {{to_size(element_count(shape) / weights[1]), weights[0]}};
}

template <class Linear>
Kernel fully_connected(const NodeView& node) {
  const int units = node.input(1).shape[0];
  const int depth = node.input(1).shape[1];
  return [linear = Linear(node), rows = node.output().elements() / units, units, depth](const Operands& io) {
    using Value = typename Linear::Value;
    for (std::int64_t row = 0; row < rows; ++row) {
      const Value* input = &io.in<Value>(0)[row * depth];
      for (int unit = 0; unit < units; ++unit) {
        const Value* weights = &io.in<Value>(1)[unit * depth];
        typename Linear::Sum sum = 0;
        for (int index = 0; index < depth; ++index) sum += linear.product(input[index], weights[index]);
        io.out<Value>()[row * units + unit] = linear.finish(sum, io.in<typename Linear::Bias>(2), unit);
      }
    }
  };
}

}  // namespace

std::vector<Operator> fully_connected_operators() {
  return {{.code = Op::FULLY_CONNECTED,
           .options = {8,
                       {{0, opt::activation},
                        {1, kWeightsFormat},
                        {2, opt::keep_num_dims},
                        {3, kAsymmetricInputs},
                        {4, opt::quantized_bias_type}}},
           .inputs = {2, 3},
           .shape = fully_connected_shape,
           .variants = {{{f32}, {f32}, 1, fully_connected<FloatLinear>},
                        {{u8, u8, i32}, {u8}, 1, fully_connected<QuantizedLinear<std::uint8_t>>},
                        {{i8, i8, i32}, {i8}, 4, fully_connected<QuantizedLinear<std::int8_t>>}},
           .quantization = {QuantizationRule::Kind::kFree},
           .linear = LinearLayout{},
           .min_version =
               [](const NodeView& node) {
                 if (node.input_count() == 2) return 6;
                 return node.option(opt::keep_num_dims) ? 5 : 1;
               },
           .multiply_adds = [](const NodeView& node) { return node.output().elements() * node.input(1).shape[1]; }}};
}

}  // namespace hone
