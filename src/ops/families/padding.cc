// PAD, which fills with real zeros, and PADV2, which fills with input 2. Input 1 is [rank, 2]: cells before and after.

#include <algorithm>

#include "ops/movement.h"
#include "ops/operator.h"

namespace hone {
namespace {

using namespace types;

Shapes padded(const ShapeContext& context) {
  Shape shape = context.shape(0);
  const Shape& table = context.shape(1, 2);
  unify_sizes(table[0], rank_of(shape), "the rows of the paddings and the rank of the input");
  unify_sizes(table[1], 2, "the columns of the paddings and the two ends of an axis");
  if (context.has_input(2)) {
    unify_sizes(static_cast<std::int32_t>(element_count(context.shape(2))), 1, "the fill values given and needed");
  }
  const auto cells = context.ints(1);
  if (!cells) return {Shape(shape.size(), kUnknownSize)};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t added = std::int64_t{to_size((*cells)[2 * axis])} + to_size((*cells)[2 * axis + 1]);
    if (shape[axis] != kUnknownSize) shape[axis] = to_size(shape[axis] + added);
  }
  return {shape};
}

Kernel pad(const NodeView& node) {
  const Tensor& output = node.output();
  const Shape& input = node.input(0).shape;
  const std::vector<std::int64_t> cells = node.constant_ints(1);
  Placement inside{dense_strides(output.shape)};
  for (std::size_t axis = 0; axis < input.size(); ++axis) inside.offset += cells[2 * axis] * inside.strides[axis];
  const BlockCopy copy(output.type, input, {dense_strides(input)}, inside);

  return visit_number_type(output.type, [&]<class T>(T) -> Kernel {
    const auto zero = static_cast<T>(std::is_integral_v<T> && output.is_quantized() ? output.zero_point() : 0);
    return [copy, zero, count = output.elements()](const Operands& io) {
      std::fill_n(io.out<T>(), count, io.in<T>(2) != nullptr ? *io.in<T>(2) : zero);
      copy(io.inputs[0], io.outputs[0]);
    };
  });
}

Operator declare_pad(Op code, int tag) {
  return {
      .code = code,
      .options = {tag},
      .inputs = {2, 3},
      .shape = padded,
      .variants = for_each_type({{f32 | u8 | i32 | i64, 1}, {i8, 2}, {i16, 3}}, {same, any_index, same}, {same}, pad),
      .quantization = {QuantizationRule::Kind::kPreserved},
      .min_version = [](const NodeView& node) { return node.output().shape.size() > 4 ? 4 : 1; }};
}

}  // namespace

std::vector<Operator> padding_operators() { return {declare_pad(Op::PAD, 22), declare_pad(Op::PADV2, 43)}; }

}  // namespace hone
