// FULLY_CONNECTED: rows of the input times weights of shape [units, depth].

#include "ops/linear.h"
#include "ops/matrix_product.h"
#include "ops/operator.h"
#include "ops/option_keys.h"

namespace hone {
namespace {

using namespace types;

constexpr OptionKey<std::int8_t> kWeightsFormat{"weights_format"};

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
  return [linear = Linear(node), unpack = UnpackedWeights(node), rows = node.output().elements() / units, units,
          depth](const Operands& io) mutable {
    const auto* matrix = static_cast<const typename Linear::Weight*>(unpack(io.inputs[1]));
    for (std::int64_t row = 0; row < rows; ++row) {
      const auto* input = &io.in<typename Linear::Input>(0)[row * depth];
      for (int unit = 0; unit < units; ++unit) {
        const auto* weights = &matrix[unit * depth];
        typename Linear::Sum sum = 0;
        for (int index = 0; index < depth; ++index) sum += linear.product(input[index], weights[index]);
        io.out<typename Linear::Output>()[row * units + unit] = linear.finish(sum, io.in<void>(2), unit);
      }
    }
  };
}

template <class In, class Weight = In, class Out = In>
constexpr PrepareKernel kQuantized = fully_connected<QuantizedLinear<In, Weight, Out>>;

Kernel hybrid(const NodeView& node) {
  const int units = node.input(1).shape[0];
  return [product = MatrixProduct(node.input(1), node.option(opt::asymmetric_inputs)),
          bounds = float_bounds(node.option(opt::activation)), rows = node.output().elements() / units, units,
          depth = node.input(1).shape[1]](const Operands& io) mutable {
    for (std::int64_t row = 0; row < rows; ++row) {
      float* results = io.out<float>() + row * units;
      start_from_bias(io.in<float>(2), units, results);
      product.add(io.inputs[1], io.in<float>(0) + row * depth, results);
      for (int unit = 0; unit < units; ++unit) results[unit] = bounds.clamp(results[unit]);
    }
  };
}

int fully_connected_version(const NodeView& node) {
  const DataType type = node.input(0).type;
  if (type == DataType::kFloat32 && node.input(1).type != type) {
    if (node.input(1).quantization.scales.size() > 1) return 12;
    if (node.option(opt::asymmetric_inputs)) return 9;
  }
  if (type == DataType::kInt16 && node.option(opt::quantized_bias_type) != DataType::kFloat32) return 11;
  if (node.input_count() == 2) return 6;
  return node.option(opt::keep_num_dims) ? 5 : 1;
}

}  // namespace

std::vector<Operator> fully_connected_operators() {
  return {{.code = Op::FULLY_CONNECTED,
           .options = {8,
                       {{0, opt::activation},
                        {1, kWeightsFormat},
                        {2, opt::keep_num_dims},
                        {3, opt::asymmetric_inputs},
                        {4, opt::quantized_bias_type}}},
           .inputs = {2, 3},
           .shape = fully_connected_shape,
           .variants = {{{f32}, {f32}, 1, fully_connected<FloatLinear>},
                        {{u8, u8, i32}, {u8}, 1, kQuantized<std::uint8_t>},
                        {{u8, u8, i32}, {i16}, 1, kQuantized<std::uint8_t, std::uint8_t, std::int16_t>},
                        {{i8, i8, i32}, {i8}, 4, kQuantized<std::int8_t>},
                        {{i8, i4, i32}, {i8}, 10, kQuantized<std::int8_t>},
                        {{i8, i8 | i4, i32}, {i16}, 4, kQuantized<std::int8_t, std::int8_t, std::int16_t>},
                        {{i16, i8, i32 | i64}, {i16}, 7, kQuantized<std::int16_t, std::int8_t>},
                        {{i16, i4, i32 | i64}, {i16}, 10, kQuantized<std::int16_t, std::int8_t>},
                        {{i16, i16, i32 | i64}, {i16}, 7, kQuantized<std::int16_t>},
                        {{f32, i8 | u8 | i4, f32}, {f32}, 3, hybrid}},
           .quantization = {QuantizationRule::Kind::kFree},
           .linear = LinearLayout{},
           .min_version = fully_connected_version,
           .multiply_adds = [](const NodeView& node) { return node.output().elements() * node.input(1).shape[1]; }}};
}

}  // namespace hone
