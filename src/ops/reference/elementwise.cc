#include "ops/reference/elementwise.h"

#include <cmath>
#include <limits>

#include "base/float16.h"
#include "ops/layout/strided_walk.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "ops/schema/tensor_keys.h"

namespace hone {
namespace {

/// A BOOL is visited as its byte.
template <class Visitor>
Kernel visit_integer_type(DataType type, const Visitor& visitor) {
  return visit_type<std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t, std::int64_t>(
      type == DataType::kBool ? DataType::kUInt8 : type, visitor);
}

}  // namespace

Kernel map_rows(const NodeView& node, std::function<void(const PairRow&)> map_row) {
  const Shape& shape = node.output().shape;
  const StridedWalk<2> walk(shape, {broadcast_strides(node.input(0).shape, rank_of(shape)),
                                    broadcast_strides(node.input(1).shape, rank_of(shape))});
  return [walk, map_row = std::move(map_row), left_bytes = element_size(node.input(0).type),
          right_bytes = element_size(node.input(1).type),
          output_bytes = element_size(node.output().type)](const Operands& io) {
    const auto& row = walk.row();
    auto* output = io.out<std::byte>();
    walk.for_each_row([&](const auto& at) {
      map_row({io.in<std::byte>(0) + at[0] * left_bytes, io.in<std::byte>(1) + at[1] * right_bytes, output, row.size,
               row.steps[0], row.steps[1]});
      output += row.size * output_bytes;
    });
  };
}

Kernel map_integers(const NodeView& node, const std::function<std::int64_t(std::int64_t)>& function) {
  if (element_size(node.input(0).type) > 1) {
    return visit_type<std::int16_t, std::int32_t, std::int64_t>(
        node.input(0).type, [&]<class T>(T) { return map_elements<T>(node, function); });
  }
  std::array<std::uint8_t, 256> table{};
  for (int byte = 0; byte < 256; ++byte) {
    table[byte] = static_cast<std::uint8_t>(
        function(node.input(0).type == DataType::kInt8 ? static_cast<std::int8_t>(byte) : byte));
  }
  return map_elements<std::uint8_t>(node, [table](std::uint8_t byte) { return table[byte]; });
}

Kernel map_integer_pairs(const NodeView& node,
                         const std::function<std::int64_t(std::int64_t, std::int64_t)>& function) {
  return visit_integer_type(node.input(0).type, [&]<class T>(T) {
    return node.output().type == DataType::kBool ? map_pairs<T, std::uint8_t>(node, function)
                                                 : map_pairs<T>(node, function);
  });
}

Kernel via_float32(const NodeView& node) {
  Graph alone;
  Node copy = node.node();
  // For each input and then the output, its floats if it is FLOAT16.
  std::vector<std::vector<float>> floats;
  for (std::vector<TensorId>* operands : {&copy.inputs, &copy.outputs}) {
    for (TensorId& id : *operands) {
      const Tensor& tensor = node.graph().tensors[id];
      const bool is_half = tensor.type == DataType::kFloat16;
      floats.emplace_back(is_half ? tensor.elements() : 0);
      id = alone.add(Tensor{.type = is_half ? DataType::kFloat32 : tensor.type, .shape = tensor.shape});
    }
  }
  const NodeView widened(alone, alone.add(std::move(copy)));
  return [kernel = find_variant(widened)->reference(widened), floats,
          inputs = std::vector<const void*>(node.input_count())](const Operands& io) mutable {
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      const auto* halves = io.in<std::uint16_t>(index);
      std::transform(halves, halves + floats[index].size(), floats[index].begin(), float16_to_float);
      inputs[index] = floats[index].empty() ? io.inputs[index] : floats[index].data();
    }
    std::vector<float>& result = floats.back();
    void* const output = result.empty() ? io.outputs[0] : result.data();
    kernel({inputs, {&output, 1}});
    std::transform(result.begin(), result.end(), io.out<std::uint16_t>(), float_to_float16);
  };
}

Bounds<std::int64_t> integer_bounds(const NodeView& node) {
  using Limits = std::numeric_limits<std::int64_t>;
  const Bounds<float> real = float_bounds(node.option(opt::activation));
  return {real.low < -1 ? Limits::min() : static_cast<std::int64_t>(real.low),
          real.high > 6 ? Limits::max() : static_cast<std::int64_t>(real.high)};
}

QuantizedSum::QuantizedSum(const NodeView& node)
    : subtracts(node.op() == Op::SUB),
      headroom_bits(is_8_bit(node.output().type) ? kHeadroomBits : kInt16HeadroomBits),
      left_zero_point(node.input(0).zero_point()),
      right_zero_point(node.input(1).zero_point()),
      output(node.output(), node.option(opt::activation)) {
  const double common_scale = 2.0 * std::max(node.input(0).scale(), node.input(1).scale());
  left_multiplier = Multiplier::from(node.input(0).scale() / common_scale);
  right_multiplier = Multiplier::from(node.input(1).scale() / common_scale);
  output_multiplier = Multiplier::from(common_scale / (double{node.output().scale()} * (1 << headroom_bits)));
}

std::optional<std::array<int, 2>> power_of_two_shifts(const NodeView& node) {
  if (node.op() == Op::MUL || !node.option(opt::power_of_two_int16)) return std::nullopt;
  const std::array logs = {std::log2(node.input(0).scale()), std::log2(node.input(1).scale()),
                           std::log2(node.output().scale())};
  for (const float log : logs) {
    if (!(std::abs(log - std::round(log)) < 1e-3F)) return std::nullopt;
  }
  const std::array shifts = {static_cast<int>(std::round(logs[2] - logs[0])),
                             static_cast<int>(std::round(logs[2] - logs[1]))};
  if (std::min(shifts[0], shifts[1]) != 0 || std::max(shifts[0], shifts[1]) > 31) return std::nullopt;
  return shifts;
}

QuantizedSquaredDifference::QuantizedSquaredDifference(const NodeView& node)
    : zero_points{node.input(0).zero_point(), node.input(1).zero_point()}, output(node.output(), Activation::kNone) {
  const double common_scale = 2.0 * std::max(node.input(0).scale(), node.input(1).scale());
  for (const int input : {0, 1}) multipliers[input] = Multiplier::from(node.input(input).scale() / common_scale);
  output_multiplier =
      Multiplier::from(common_scale * common_scale / (double{node.output().scale()} * (1 << (2 * kHeadroomBits))));
}

Bounds<float> relu_bounds(const NodeView& node) {
  return node.op() == Op::RELU_0_TO_1 ? Bounds<float>{0, 1} : float_bounds(activation_of(node.op()));
}

OutputRange relu_range(const NodeView& node) {
  const Tensor& output = node.output();
  const auto store = [&](float real) {
    return quantize_value(real, output.scale(), output.zero_point(), integer_range(output.type));
  };
  OutputRange range(output, Activation::kNone);
  range.bounds = {store(relu_bounds(node).low), store(relu_bounds(node).high)};
  return range;
}

Multiplier to_output(const NodeView& node, double factor) {
  Multiplier multiplier = Multiplier::from(node.input(0).scale() * std::abs(factor) / node.output().scale());
  if (factor < 0) multiplier.mantissa = -multiplier.mantissa;
  return multiplier;
}

QuantizedProduct::QuantizedProduct(const NodeView& node)
    : left_zero_point(node.input(0).zero_point()),
      right_zero_point(node.input(1).zero_point()),
      output(node.output(), node.option(opt::activation)),
      multiplier(Multiplier::from(double{node.input(0).scale()} * node.input(1).scale() / node.output().scale())) {}

}  // namespace hone
