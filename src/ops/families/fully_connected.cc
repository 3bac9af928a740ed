// FULLY_CONNECTED: rows of the input times weights of shape [units, depth].

#include "ops/reference/coded_matrix.h"
#include "ops/reference/dot.h"
#include "ops/reference/linear_per_channel.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/circle_keys.h"
#include "ops/schema/operator.h"
#include "ops/schema/option_keys.h"

namespace hone {
namespace {

using namespace types;

/// SHUFFLED4x16INT8 weights are signed bytes in tiles of this size, although their tensor says UINT8.
constexpr int kTileUnits = 4;
constexpr int kTileDepth = 16;

bool is_shuffled(const NodeView& node) {
  return node.option(opt::weights_format) != 0 && node.option(opt::weights_format) != kShuffledFloats;
}

Shape product_shape(const ShapeContext& context) {
  Shape shape = context.shape(0);
  const Shape& weights = context.shape(1, 2);
  require(element_count(weights) != 0, "its weights are empty");
  require(!shape.empty(), "its input is a scalar");
  check_bias(context, 2, weights[0]);
  if (context.option(opt::keep_num_dims)) {
    unify_sizes(shape.back(), weights[1], "the depths of the input and of the weights");
    shape.back() = weights[0];
    return shape;
  }
  if (!is_known(shape) || weights[1] == kUnknownSize) return {kUnknownSize, weights[0]};
  require(element_count(shape) % weights[1] == 0, "an input of shape {} does not divide into rows of {}",
          to_string(shape), weights[1]);
  return {to_size(element_count(shape) / weights[1]), weights[0]};
}

Shapes fully_connected_shape(const ShapeContext& context) {
  if (!is_shuffled(context)) return {product_shape(context)};
  const Shape& weights = context.shape(1, 2);
  require(context.option(opt::weights_format) == 1, "its weights format {} is unknown",
          int{context.option(opt::weights_format)});
  require(context.input(0).type == DataType::kUInt8 && context.output().type == DataType::kInt16,
          "shuffled weights need a UINT8 input and an INT16 output");
  require(!is_known(weights) || (weights[0] % kTileUnits == 0 && weights[1] % kTileDepth == 0),
          "shuffled weights of shape {} do not divide into tiles of {} by {}", to_string(weights), kTileUnits,
          kTileDepth);
  return {product_shape(context), context.shape(0)};
}

template <class Linear>
Kernel fully_connected(const NodeView& node) {
  const int units = node.input(1).shape[0];
  const int depth = node.input(1).shape[1];
  return [linear = Linear(node), unpack = WeightsFor<Linear>(node), rows = node.output().elements() / units, units,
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

/// The format fixes the zero points. The second output is the input as signed bytes, with its rows interleaved in runs
/// of a tile's depth.
Kernel shuffled(const NodeView& node) {
  const int units = node.input(1).shape[0];
  const double sum_scale = double{node.input(0).scale()} * node.input(1).scale();
  return [multiplier = Multiplier::from(sum_scale / node.output().scale()),
          bounds = quantized_bounds(node.option(opt::activation), node.output()),
          rows = node.output().elements() / units, units,
          runs = std::int64_t{node.input(1).shape[1] / kTileDepth}](const Operands& io) {
    const auto* bias = io.in<std::int32_t>(2);
    for (std::int64_t row = 0; row < rows; ++row) {
      const auto input_run = [&](std::int64_t run) { return io.out<std::int8_t>(1) + (run * rows + row) * kTileDepth; };
      for (std::int64_t run = 0; run < runs; ++run) {
        const auto* input = io.in<std::uint8_t>(0) + (row * runs + run) * kTileDepth;
        std::transform(input, input + kTileDepth, input_run(run),
                       [](int x) { return static_cast<std::int8_t>(x - 128); });
      }
      for (int unit = 0; unit < units; ++unit) {
        std::int64_t sum = bias != nullptr ? bias[unit] : 0;
        for (std::int64_t run = 0; run < runs; ++run) {
          const std::int64_t tile = unit / kTileUnits * runs + run;
          const auto* weights = io.in<std::int8_t>(1) + (tile * kTileUnits + unit % kTileUnits) * kTileDepth;
          sum += integer_dot(input_run(run), weights, kTileDepth);
        }
        io.out<std::int16_t>()[row * units + unit] =
            static_cast<std::int16_t>(bounds.clamp(multiplier.apply(wrap(sum))));
      }
    }
  };
}

Kernel uint8_to_int16(const NodeView& node) {
  require(!has_per_channel_zero_points(node), "UINT8 weights can have only one scale for an INT16 output");
  return is_shuffled(node) ? shuffled(node) : kQuantized<std::uint8_t, std::uint8_t, std::int16_t>(node);
}

/// For blockwise weights, LiteRT gives a whole row of the input one scale. A scale for each block is as fast, and an
/// outlier then costs only its neighbours their precision.
Kernel coded(const NodeView& node) {
  const int units = node.input(1).shape[0];
  const int depth = node.input(1).shape[1];
  return [matrix = CodedMatrix(node.input(1)), rounds = is_blockwise(node.input(1)),
          bounds = float_bounds(node.option(opt::activation)), rows = node.output().elements() / units, units,
          depth](const Operands& io) mutable {
    std::vector<float> inputs(io.in<float>(0), io.in<float>(0) + rows * depth);
    for (std::int64_t row = 0; rounds && row < rows; ++row)
      round_blocks({io.in<float>(0) + row * depth, static_cast<std::size_t>(depth)}, &inputs[row * depth]);
    std::vector<float> weights(depth);
    for (int unit = 0; unit < units; ++unit) {
      matrix.read(io.inputs[1], unit, weights.data());
      const float bias = io.in<float>(2) != nullptr ? io.in<float>(2)[unit] : 0;
      for (std::int64_t row = 0; row < rows; ++row)
        io.out<float>()[row * units + unit] = bounds.clamp(bias + dot(weights.data(), &inputs[row * depth], depth));
    }
  };
}

Kernel hybrid(const NodeView& node) {
  if (node.input(1).blocks) return coded(node);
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
  if (type == DataType::kInt16 && node.input(1).type == DataType::kInt4) return 13;
  if (type == DataType::kFloat32 && node.input(1).type != type && !is_ggml(node.input(1).type)) {
    if (node.input(1).quantization.scales.size() > 1) return 12;
    if (node.option(opt::asymmetric_inputs)) return 9;
  }
  if (type == DataType::kInt16 && node.option(opt::quantized_bias_type) != DataType::kFloat32) return 11;
  if (node.input(1).sparsity) return 8;
  if (node.input_count() == 2) return 6;
  if (node.option(opt::keep_num_dims)) return 5;
  return is_shuffled(node) ? 2 : 1;
}

}  // namespace

[[gnu::cold]] std::vector<Operator> fully_connected_operators() {
  return {{.code = Op::FULLY_CONNECTED,
           .options = {8,
                       {{0, opt::activation},
                        {1, opt::weights_format},
                        {2, opt::keep_num_dims},
                        {3, opt::asymmetric_inputs},
                        {4, opt::quantized_bias_type}},
                       false,
                       "... quantized_bias_type:type@11",
                       /*quant_spec*/ 5},
           .inputs = {2, 3},
           .shape = fully_connected_shape,
           .variants =
               {{{f32}, {f32}, 1, fully_connected<FloatLinear>},
                {{u8, u8, i32}, {u8}, 1, by_granularity<kQuantized<std::uint8_t>, fully_connected<LinearPerChannel>>},
                {{u8, u8, i32}, {i16, u8}, 1, uint8_to_int16},
                {{i8, i8, i32}, {i8}, 4, kQuantized<std::int8_t>},
                {{i8, i4, i32}, {i8}, 10, kQuantized<std::int8_t>},
                {{i8, i8 | i4, i32}, {i16}, 4, kQuantized<std::int8_t, std::int8_t, std::int16_t>},
                {{i16, i8, i32 | i64}, {i16}, 7, kQuantized<std::int16_t, std::int8_t>},
                {{i16, i4, i32 | i64}, {i16}, 10, kQuantized<std::int16_t, std::int8_t>},
                {{i16, i16, i32 | i64}, {i16}, 7, kQuantized<std::int16_t>},
                {{f32, i8 | u8 | i4, f32}, {f32}, 3, hybrid},
                {{f32, f16 | bf16 | ggml, f32}, {f32}, 1, coded}},
           .quantization = {QuantizationRule::Kind::kFree},
           .linear = LinearLayout{},
           .min_version = fully_connected_version,
           .multiply_adds = [](const NodeView& node) { return node.output().elements() * node.input(1).shape[1]; }}};
}

}  // namespace hone
