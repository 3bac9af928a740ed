// QUANTIZE, DEQUANTIZE and DENSIFY.

#include <cstring>

#include "base/float16.h"
#include "graph/range.h"
#include "graph/sparsity.h"
#include "ops/reference/dynamic_range.h"
#include "ops/reference/elementwise.h"
#include "ops/schema/operator.h"

namespace hone {
namespace {

using namespace types;

/// Maps each element with the scale and zero point that `quantized` has for its position.
template <class In, class Out, class Function>
Kernel map_by_channel(const Tensor& quantized, Function function) {
  const Quantization& quantization = quantized.quantization;
  if (quantization.scales.size() <= 1) static_cast<void>(quantized.scale());
  const std::int64_t run = run_of_one_scale(quantized.shape, quantization);
  return [quantization, run, count = quantized.elements(), function](const Operands& io) {
    for (std::int64_t start = 0; start < count; start += run) {
      const std::size_t channel = static_cast<std::size_t>(start / run) % quantization.scales.size();
      const float scale = quantization.scales[channel];
      const auto zero = static_cast<std::int32_t>(quantization.zero_points[channel]);
      const In* input = io.in<In>(0) + start;
      Out* output = io.out<Out>() + start;
      for (std::int64_t index = 0; index < run; ++index)
        output[index] = static_cast<Out>(function(input[index], scale, zero));
    }
  };
}

Kernel quantize(const NodeView& node) {
  return visit_type<std::int8_t, std::uint8_t, std::int16_t>(node.output().type, [&]<class T>(T) {
    return map_by_channel<float, T>(
        node.output(), [range = integer_range(node.output().type)](float x, float scale, std::int32_t zero) {
          return quantize_value(x, scale, zero, range);
        });
  });
}

Kernel requantize(const NodeView& node) {
  const auto rescale = [zero = node.input(0).zero_point(), multiplier = to_output(node),
                        range = OutputRange(node.output(), Activation::kNone)](std::int32_t x) {
    return range.store(multiplier.apply(wrap(std::int64_t{x} - zero)));
  };
  return visit_type<std::int8_t, std::uint8_t, std::int16_t, std::int32_t>(node.input(0).type, [&]<class In>(In) {
    return visit_type<std::int8_t, std::uint8_t, std::int16_t, std::int32_t>(
        node.output().type, [&]<class Out>(Out) { return map_elements<In, Out>(node, rescale); });
  });
}

template <class T>
Kernel dequantize_as(const NodeView& node) {
  return map_by_channel<T, float>(node.input(0), [](T x, float scale, std::int32_t zero) {
    return scale * static_cast<float>(x - std::clamp(zero, -(1 << 30), 1 << 30));
  });
}

Kernel dequantize_int4(const NodeView& node) {
  return [widen = dequantize_as<std::int8_t>(node),
          bytes = std::vector<std::int8_t>(node.input(0).elements())](const Operands& io) mutable {
    unpack_int4(io.inputs[0], 0, bytes);
    const void* unpacked = bytes.data();
    widen({{&unpacked, 1}, io.outputs});
  };
}

Kernel densify(const NodeView& node) {
  require(node.input(0).sparsity != nullptr, "its input is not sparse");
  return [positions = dense_positions(node.input(0)), size = element_size(node.output().type),
          bytes = node.output().byte_size()](const Operands& io) {
    std::fill_n(io.out<std::byte>(), bytes, std::byte{});
    for (std::size_t index = 0; index < positions.size(); ++index) {
      std::memcpy(io.out<std::byte>() + positions[index] * size, io.in<std::byte>(0) + index * size, size);
    }
  };
}

Kernel widen_float16(const NodeView& node) {
  return map_elements<std::uint16_t, float>(node, [](std::uint16_t half) { return float16_to_float(half); });
}

}  // namespace

[[gnu::cold]] std::vector<Operator> conversion_operators() {
  return {
      {.code = Op::QUANTIZE,
       .options = {89},
       .variants = {{{f32}, {i8 | u8}, 1, quantize},
                    {{f32}, {i16}, 2, quantize},
                    {{i8 | u8}, {i8 | u8}, 1, requantize},
                    {{i8 | u8 | i16}, {i16}, 2, requantize},
                    {{i16}, {i8 | i32}, 1, requantize},
                    {{i32}, {i8 | i16}, 1, requantize}},
       .traits = kElementwise,
       .min_version = [](const NodeView& node) { return node.output().quantization.scales.size() > 1 ? 3 : 1; }},
      {.code = Op::DEQUANTIZE,
       .options = {38},
       .variants = {{{u8}, {f32}, 1, dequantize_as<std::uint8_t>},
                    {{i8}, {f32}, 2, dequantize_as<std::int8_t>},
                    {{i16}, {f32}, 3, dequantize_as<std::int16_t>},
                    {{i4}, {f32}, 6, dequantize_int4},
                    {{f16}, {f32}, 3, widen_float16}},
       .traits = kElementwise,
       .min_version = [](const NodeView& node) { return node.input(0).quantization.scales.size() > 1 ? 5 : 1; }},
      {.code = Op::DENSIFY, .options = {99}, .variants = for_each_type({{f32 | f16 | i8, 1}}, {same}, {same}, densify)},
  };
}

}  // namespace hone
