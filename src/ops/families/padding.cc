// PAD, which fills with real zeros, PADV2, which fills with input 2, and MIRROR_PAD.
// Input 1 is [rank, 2]: cells before and after.

#include <algorithm>

#include "ops/layout/indices.h"
#include "ops/layout/movement.h"
#include "ops/schema/operator.h"
#include "ops/schema/tensor_keys.h"

namespace hone {
namespace {

using namespace types;

Shapes padded(const ShapeContext& context) {
  Shape shape = context.shape(0);
  const Shape& table = context.shape(1, 2);
  unify_sizes(table[0], rank_of(shape), "the rows of the paddings and the rank of the input");
  unify_sizes(table[1], 2, "the columns of the paddings and the two ends of an axis");
  if (context.has_input(2)) require_single(context, 2);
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

  return [copy, fill = Fill(output)](const Operands& io) {
    fill(io.in<void>(2), io.outputs[0]);
    copy(io.inputs[0], io.outputs[0]);
  };
}

/// 1 if the mirror image leaves out the cell at the edge.
int skipped_cells(const NodeView& node) { return node.option(opt::mirror) == Mirror::kReflect ? 1 : 0; }

Shapes mirror_padded(const ShapeContext& context) {
  Shapes shapes = padded(context);
  const std::vector<std::int64_t> cells = context.ints(1).value_or(std::vector<std::int64_t>());
  for (std::size_t end = 0; end < cells.size(); ++end) {
    const std::int32_t size = context.shape(0)[end / 2];
    require(size == kUnknownSize || cells[end] <= std::max(size - skipped_cells(context), 0),
            "cannot mirror {} cells of an axis of {}", cells[end], size);
  }
  return shapes;
}

Kernel mirror_pad(const NodeView& node) {
  return gather_by_axis(
      node, [&, cells = node.constant_ints(1), skipped = skipped_cells(node)](int axis, std::int64_t index) {
        const std::int64_t size = node.input(0).shape[axis];
        const std::int64_t place = index - cells[2 * axis];
        if (place < 0) return skipped - 1 - place;
        return place < size ? place : 2 * size - 1 - skipped - place;
      });
}

Operator declare_pad(Op code, int tag) {
  return {.code = code,
          .options = {tag},
          .inputs = {2, 3},
          .shape = padded,
          .variants = for_movable_types({{i8, 2}, {i16, 3}, {boolean, 5}}, {same, any_index, same}, pad),
          .quantization = {QuantizationRule::Kind::kPreserved},
          .min_version = [](const NodeView& node) { return node.output().shape.size() > 4 ? 4 : 1; }};
}

}  // namespace

[[gnu::cold]] std::vector<Operator> padding_operators() {
  return {with(kHomogeneous, declare_pad(Op::PAD, 22)),
          declare_pad(Op::PADV2, 43),
          {.code = Op::MIRROR_PAD,
           .options = {77, {{0, opt::mirror}}, false, "mode+1"},
           .inputs = {2},
           .shape = mirror_padded,
           .variants = for_movable_types({{i8, 2}, {i16, 3}}, {same, any_index}, mirror_pad),
           .quantization = {QuantizationRule::Kind::kPreserved},
           .traits = kHomogeneous}};
}

}  // namespace hone
