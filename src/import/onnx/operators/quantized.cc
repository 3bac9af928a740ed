// Quantised operators, as float ones between DEQUANTIZE and QUANTIZE. make_integer_operators() then joins each three.

#include <algorithm>
#include <cmath>

#include "import/integer_operators.h"
#include "import/onnx/operator.h"

namespace hone::onnx {
namespace {

constexpr DataType kFloat32 = DataType::kFloat32;

/// A scale and zero point: one pair, one for each index of an axis, or one for each block along it.
struct Grid {
  Term scale;
  Term zero;
  std::int64_t axis = 1;
  std::int64_t block = 0;

  bool is_single() const { return element_count(scale.shape()) == 1; }

  /// Nothing if TFLite cannot hold it on a tensor.
  std::optional<Quantization> on(const Term& x, DataType type) const {
    if (!is_8_bit(type) || block != 0 || !scale.is_constant() || (zero && !zero.is_constant())) return std::nullopt;
    if (!is_single() && (!x.is_constant() || scale.rank() != 1)) return std::nullopt;
    Quantization result{scale.floats(), zero ? zero.ints() : Ints(scale.tensor().elements())};
    if (result.zero_points.size() == 1) result.zero_points.resize(result.scales.size(), result.zero_points[0]);
    if (!is_single()) result.axis = resolve_axis(axis, x.rank());
    const bool fits =
        result.zero_points.size() == result.scales.size() && (is_single() || x.size(axis) == scale.size(0));
    const bool are_steps =
        std::ranges::all_of(result.scales, [](float step) { return std::isnormal(step) && step > 0; });
    return fits && are_steps ? std::optional(result) : std::nullopt;
  }

  /// The scale or zero point, ready to broadcast against `x`.
  Term spread(const Term& values, const Term& x) const {
    const Term floats = cast(values, kFloat32);
    if (element_count(values.shape()) == 1) return reshape(floats, Shape());
    if (block != 0) return gather(floats, range(size_of(x, axis)) / static_cast<double>(block), axis);
    return values.rank() == 1 ? along_channels(floats, x.rank() - resolve_axis(axis, x.rank()) + 1) : floats;
  }
};

Grid stated_grid(const Call& call) {
  return {call[1], call[2], call.integer("axis", 1), call.integer("block_size", 0)};
}

Term dequantize(const Term& x, const Grid& grid, bool is_dynamic = false) {
  if (const std::optional<Quantization> quantization = grid.on(x, x.type())) {
    Node node{.op = Op::DEQUANTIZE};
    if (is_dynamic) node.annotations.set(QuantizesInputWhenRun{});
    return x.emitter().emit(node, {relabel(x, *quantization)}, {{kFloat32}})[0];
  }
  const Term steps = grid.zero ? cast(x, kFloat32) - grid.spread(grid.zero, x) : cast(x, kFloat32);
  return steps * grid.spread(grid.scale, x);
}

Term quantize(const Term& x, const Grid& grid, DataType type) {
  require(is_8_bit(type) || bit_width(type) == 16, "type {} is not supported", type_name(type));
  require(!grid.zero || grid.zero.tensor().annotations.find<WidenedBits>() == nullptr,
          "fewer than 8 bits are not supported");
  const std::optional<Quantization> quantization = x.is_constant() ? std::nullopt : grid.on(x, type);
  if (quantization) return x.emitter().emit({.op = Op::QUANTIZE}, {cast(x, kFloat32)}, {{type, {}, *quantization}})[0];
  Term steps = unary(Op::ROUND, cast(x, kFloat32) / grid.spread(grid.scale, x));
  if (grid.zero) steps = steps + grid.spread(grid.zero, x);
  const IntegerRange range = type == DataType::kUInt16 ? IntegerRange{0, 65535} : integer_range(type);
  return cast(clamp(steps, range.lowest, range.highest), type);
}

Term quantize_as_stated(const Call& call) {
  const DataType unstated = call.flag("output_dtype") ? element_type(call.integer("output_dtype")) : DataType::kUInt8;
  return quantize(call[0], stated_grid(call), call[2] ? call[2].type() : unstated);
}

Term dequantize_as_stated(const Call& call) { return dequantize(call[0], stated_grid(call)); }

Results quantize_dynamically(const Call& call) {
  const Term x = call[0];
  const Term low = minimum(reduce(Op::REDUCE_MIN, x, count_from(0, x.rank()), false), 0);
  const Term high = maximum(reduce(Op::REDUCE_MAX, x, count_from(0, x.rank()), false), 0);
  const Term scale = select(equal(low, high), 1, (high - low) / 255);
  const Term zero = cast(unary(Op::ROUND, clamp(-low / scale, 0, 255)), DataType::kUInt8);
  return Terms{quantize(x, {scale, zero}, DataType::kUInt8), scale, zero};
}

/// The integers, scale and zero point at `first` and after, as floats.
Term real_input(const Call& call, std::size_t first, std::int64_t axis = 1) {
  return dequantize(call[first], {call[first + 1], call[first + 2], axis});
}

Term integer_output(const Call& call, const Term& y, std::size_t scale, const Term& input) {
  return quantize(y, {call[scale], call[scale + 1], -2}, call[scale + 1] ? call[scale + 1].type() : input.type());
}

Term real_bias(const Term& bias, const Term& input_scale, const Term& weight_scales) {
  return bias ? cast(bias, kFloat32) * (input_scale * weight_scales) : Term();
}

Term linear_conv(const Call& call) {
  const int channels = call.flag("channels_last") ? -1 : 1;
  const Terms inputs = {move_axis(real_input(call, 0), channels, 1), real_input(call, 3, 0),
                        real_bias(call[8], call[1], call[4])};
  return integer_output(call, move_axis(translate_as("Conv", call.with(inputs)), 1, channels), 6, call[0]);
}

Term linear_matmul(const Call& call) {
  return integer_output(call, matmul(real_input(call, 0, -2), real_input(call, 3, -1)), 6, call[0]);
}

Term linear_gemm(const Call& call) {
  const Term bias = real_bias(call[6], call[1], call[4]);
  const Terms inputs = {real_input(call, 0), real_input(call, 3, call.flag("transB") ? 0 : 1),
                        bias ? bias * call.real("alpha", 1) : bias};
  const Term y = translate_as("Gemm", call.with(inputs));
  return call[7] ? integer_output(call, y, 7, call[0]) : y;
}

/// ONNX Runtime's form of `op`: three inputs for each operand, and then the scale and zero point of the output.
Translation as_linear(std::string_view name, std::string_view op, std::size_t operands) {
  return {name, [op, operands](const Call& call) {
            const bool channels_last = call.flag("channels_last");
            Call plain = call.with({});
            plain.opset = call.integer("opset", call.opset);
            for (std::size_t index = 0; index < operands; ++index) plain.inputs.push_back(real_input(call, 3 * index));
            if (channels_last) plain.inputs[0] = move_axis(plain[0], -1, 1);
            const Term y = translate_as(op, plain);
            return integer_output(call, channels_last ? move_axis(y, 1, -1) : y, 3 * operands, call[0]);
          }};
}

Term linear_concat(const Call& call) {
  Terms parts;
  for (std::size_t first = 2; first < call.inputs.size(); first += 3) parts.push_back(real_input(call, first));
  return integer_output(call, concat(parts, call.integer("axis")), 0, call[2]);
}

/// Of values within -255..255, from the highest digit down. Each lies within 2 to the power of `bits`.
Terms digits_of(Term values, int bits) {
  Terms digits;
  for (int shift = 8 - bits; shift > 0; shift -= bits) {
    digits.push_back(unary(Op::FLOOR, values / (1 << shift)));
    values = values - digits.back() * (1 << shift);
  }
  digits.push_back(values);
  return digits;
}

/// TFLite has no such operator. Floats are exact up to 2^24, so the deeper the sums, the fewer bits of each operand go
/// into one product, and the products are put together in INT32.
Term integer_product(const Call& call, std::string_view op, std::int64_t input_axis, std::int64_t weight_axis) {
  constexpr std::int64_t kDepthOfBytes = 1 << 8;
  constexpr std::int64_t kOpenDepth = 1 << 16;
  constexpr std::int64_t kLargestDepth = 1 << 20;
  const auto steps = [&](int index, std::int64_t axis) {
    const Term floats = cast(call[index], kFloat32);
    return call[index + 2] ? floats - Grid{.axis = axis}.spread(call[index + 2], floats) : floats;
  };
  Term x = steps(0, input_axis);
  const Term weights = steps(1, weight_axis);
  const int first = op == "Conv" ? 1 : std::max(weights.rank() - 2, 0);
  Term count = size_of(weights, first);
  for (int axis = first + 1; op == "Conv" && axis < weights.rank(); ++axis) count = count * size_of(weights, axis);
  if (!count.is_constant()) x = only_if(less(count, kOpenDepth + 1), x);
  const std::int64_t depth = count.is_constant() ? count.ints()[0] : kOpenDepth;
  require(depth <= kLargestDepth, "its sums have {} terms, and the limit is {}", depth, kLargestDepth);
  const int input_bits = depth <= kDepthOfBytes ? 8 : depth <= kOpenDepth ? 4 : 2;
  const int weight_bits = depth <= 16 * kDepthOfBytes ? 8 : input_bits;

  const Terms weight_digits = digits_of(weights, weight_bits);
  Term total;
  for (const Term& digit : digits_of(x, input_bits)) {
    Term sum;
    for (const Term& weight_digit : weight_digits) {
      const Term product = cast(unary(Op::ROUND, translate_as(op, call.with({digit, weight_digit}))), DataType::kInt32);
      sum = sum ? sum * (1 << weight_bits) + product : product;
    }
    total = total ? total * (1 << input_bits) + sum : sum;
  }
  return total;
}

Term dynamic_matmul(const Call& call) {
  const Term product = matmul(call[0], dequantize(call[1], {call[2], call[3], -1}, true));
  return call[4] ? product + call[4] : product;
}

Term integers_to_floats(const Call& call) {
  // Integers that the run has scaled come back the same when the layer quantises its input.
  const bool is_dynamic = !call[2].is_constant();
  const Term product =
      matmul(dequantize(call[0], {call[2], call[4], -2}), dequantize(call[1], {call[3], call[5], -1}, is_dynamic));
  return call[6] ? product + call[6] : product;
}

Results quantized_embedding(const Call& call) {
  Terms inputs = call.inputs;
  inputs.resize(8);
  for (std::size_t table = 2; table < 7; ++table) {
    if (call[table]) inputs[table] = dequantize(call[table], {call[table + 6], call[table + 11]});
  }
  return find_translation("com.microsoft.EmbedLayerNormalization")->translate(call.with(inputs));
}

Term linear_where(const Call& call) {
  return integer_output(call, select(call[0], real_input(call, 1), real_input(call, 4)), 7, call[1]);
}

/// Its weights are [direction, depth, gates].
Results dynamic_lstm(const Call& call) {
  Terms inputs(call.inputs.begin(), call.inputs.begin() + std::min<std::ptrdiff_t>(8, std::ssize(call.inputs)));
  for (const int index : {1, 2}) {
    const auto by_column = [&](int input) {
      return reshape(cast(call[input], kFloat32), Shape{call[index].size(0), 1, -1});
    };
    inputs[index] =
        move_axis((cast(call[index], kFloat32) - by_column(7 + 2 * index)) * by_column(6 + 2 * index), 2, 1);
  }
  return find_translation("LSTM")->translate(call.with(inputs));
}

}  // namespace

Translations quantized_translations() {
  using C = const Call&;
  return {
      {"QuantizeLinear", quantize_as_stated},
      {"DequantizeLinear", dequantize_as_stated},
      {"com.microsoft.QuantizeLinear", quantize_as_stated},
      {"com.microsoft.DequantizeLinear", dequantize_as_stated},
      {"DynamicQuantizeLinear", quantize_dynamically},
      {"hone.DynamicWeights", [](C call) { return dequantize(call[0], stated_grid(call), true); }},
      {"QLinearConv", linear_conv},
      {"QLinearMatMul", linear_matmul},
      {"MatMulInteger", [](C call) { return integer_product(call, "MatMul", -2, -1); }},
      {"ConvInteger", [](C call) { return integer_product(call, "Conv", 1, 0); }},
      {"com.microsoft.QLinearConv", linear_conv},
      {"com.microsoft.QLinearWhere", linear_where},
      {"com.microsoft.MatMulIntegerToFloat", integers_to_floats},
      {"com.microsoft.QEmbedLayerNormalization", quantized_embedding},
      {"com.microsoft.QGemm", linear_gemm},
      {"com.microsoft.QLinearConcat", linear_concat},
      {"com.microsoft.DynamicQuantizeMatMul", dynamic_matmul},
      {"com.microsoft.DynamicQuantizeLSTM", dynamic_lstm},
      as_linear("com.microsoft.QLinearAdd", "Add", 2),
      as_linear("com.microsoft.QLinearMul", "Mul", 2),
      as_linear("com.microsoft.QLinearSigmoid", "Sigmoid", 1),
      as_linear("com.microsoft.QLinearLeakyRelu", "LeakyRelu", 1),
      as_linear("com.microsoft.QLinearSoftmax", "Softmax", 1),
      as_linear("com.microsoft.QLinearAveragePool", "AveragePool", 1),
      as_linear("com.microsoft.QLinearGlobalAveragePool", "GlobalAveragePool", 1),
  };
}

}  // namespace hone::onnx
