// CONCATENATION along an axis, and PACK along a new one.

#include "base/text.h"
#include "ops/layout/movement.h"
#include "ops/reference/activation.h"
#include "ops/schema/operator.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/tensor_keys.h"

namespace hone {
namespace {

using namespace types;

/// The shape that all inputs agree on, with the sum of their sizes along `summed_axis` if there is one.
Shape common_shape(const ShapeContext& context, int summed_axis) {
  Shape shape = context.shape(0);
  for (int input = 1; input < context.input_count(); ++input) {
    const Shape& other = context.shape(input, rank_of(shape));
    for (int axis = 0; axis < rank_of(shape); ++axis) {
      if (axis != summed_axis) {
        shape[axis] = unify_sizes(shape[axis], other[axis], "the sizes of its inputs along another axis");
      } else if (shape[axis] != kUnknownSize) {
        shape[axis] = other[axis] == kUnknownSize ? kUnknownSize : to_size(std::int64_t{shape[axis]} + other[axis]);
      }
    }
  }
  return shape;
}

Shapes concatenated(const ShapeContext& context) {
  require(context.option(opt::activation) == Activation::kNone, "a fused activation is not supported");
  return {common_shape(context, resolve_axis(context.option(opt::axis), rank_of(context.shape(0))))};
}

Shapes packed(const ShapeContext& context) {
  Shape shape = common_shape(context, -1);
  shape.insert(shape.begin() + resolve_axis(context.option(opt::axis), rank_of(shape) + 1), context.input_count());
  return {shape};
}

/// UINT8 inputs may have scales of their own. This is the table that takes one to the output's.
std::vector<std::uint8_t> rescaling_table(const Tensor& input, const Tensor& output) {
  if (input.type != DataType::kUInt8) fail("input {} must have the output's scale and zero point", quote(input.name));
  const float ratio = input.scale() * (1 / output.scale());
  const float offset = static_cast<float>(-input.zero_point()) * ratio;
  std::vector<std::uint8_t> table(256);
  for (int value = 0; value < 256; ++value) {
    table[value] = static_cast<std::uint8_t>(
        quantize_value(static_cast<float>(value) * ratio + offset, 1, output.zero_point(), {0, 255}));
  }
  return table;
}

/// Each input supplies one run of bytes for every position of the axes before the joined one.
Kernel join_inputs(const NodeView& node) {
  struct Part {
    std::int64_t bytes;
    std::vector<std::uint8_t> table;
  };
  const Tensor& output = node.output();
  const auto runs = element_count(output.shape, 0, resolve_axis(node.option(opt::axis), rank_of(output.shape)));
  std::vector<Part> parts;
  for (int index = 0; index < node.input_count(); ++index) {
    const Tensor& input = node.input(index);
    const bool rescaled = output.type != DataType::kFloat32 && input.is_quantized() && output.is_quantized() &&
                          (input.scale() != output.scale() || input.zero_point() != output.zero_point());
    parts.push_back({runs == 0 ? 0 : static_cast<std::int64_t>(input.byte_size()) / runs,
                     rescaled ? rescaling_table(input, output) : std::vector<std::uint8_t>()});
  }
  const std::int64_t row_bytes = runs == 0 ? 0 : static_cast<std::int64_t>(output.byte_size()) / runs;
  return [parts, runs, row_bytes](const Operands& io) {
    // The inputs take turns on a piece of the output that stays in the cache.
    constexpr std::int64_t kPieceBytes = 16 << 10;
    const std::int64_t piece = kPieceBytes / std::max<std::int64_t>(row_bytes, 1) + 1;
    for (std::int64_t first = 0; first < runs; first += piece) {
      const std::int64_t count = std::min(piece, runs - first);
      std::byte* target = io.out<std::byte>() + first * row_bytes;
      for (std::size_t index = 0; index < parts.size(); target += parts[index++].bytes) {
        const Part& part = parts[index];
        copy_matrix({count, part.bytes, row_bytes}, {part.bytes, 1, 1}, 1, io.in<std::byte>(index) + first * part.bytes,
                    target);
        for (std::int64_t run = 0; !part.table.empty() && run < count; ++run) {
          for (std::byte& value : std::span(target + run * row_bytes, part.bytes))
            value = std::byte{part.table[std::to_integer<int>(value)]};
        }
      }
    }
  };
}

Operator declare_join(Op code, OptionTable options, ShapeRule rule) {
  return {.code = code,
          .options = std::move(options),
          .inputs = {1, Arity::kAny},
          .shape = rule,
          .variants = for_movable_types({{i8, 2}, {i16, 3}, {u32, 4}, {f16, code == Op::CONCATENATION ? 6 : 1}}, {same},
                                        join_inputs),
          .quantization = {QuantizationRule::Kind::kPreserved},
          .traits = kReorders};
}

}  // namespace

[[gnu::cold]] std::vector<Operator> joining_operators() {
  return {declare_join(Op::CONCATENATION, {10, {{0, opt::axis}, {1, opt::activation}}}, concatenated),
          declare_join(Op::PACK, {59, {{0, opt::value_count}, {1, opt::axis}}}, packed)};
}

}  // namespace hone
