// Operators that move the cells of an image's blocks to and from its channels or its batch.

#include <algorithm>

#include "ops/layout/indices.h"
#include "ops/layout/movement.h"
#include "ops/schema/operator.h"
#include "ops/schema/tensor_keys.h"

namespace hone {
namespace {

using namespace types;

Shapes depth_to_space_shape(const ShapeContext& context) {
  const Shape& input = context.shape(0, 4);
  const std::int32_t block = context.option(opt::block_size);
  return {{input[0], multiply_size(input[1], block), multiply_size(input[2], block),
           divide_size(divide_size(input[3], block), block)}};
}

Shapes space_to_depth_shape(const ShapeContext& context) {
  const Shape& input = context.shape(0, 4);
  const std::int32_t block = context.option(opt::block_size);
  return {{input[0], divide_size(input[1], block), divide_size(input[2], block),
           multiply_size(multiply_size(input[3], block), block)}};
}

/// Either way the columns of blocks and the rows within a block change places.
Kernel exchange_with_depth(const NodeView& node) {
  if (node.output().elements() == 0) return copy_input(node);
  const bool to_space = node.op() == Op::DEPTH_TO_SPACE;
  const Shape& deep = to_space ? node.input(0).shape : node.output().shape;
  const std::int32_t block = node.option(opt::block_size);
  Shape view = {deep[0] * deep[1], to_space ? deep[2] : block, to_space ? block : deep[2], deep[3] / block};
  Strides strides = dense_strides(view);
  std::swap(view[1], view[2]);
  std::swap(strides[1], strides[2]);
  return gather_block(node, view, {strides});
}

/// Input 1 has the block's size along each spatial axis, and input 2 the cells padded or cropped at both ends.
Shapes exchanged_with_batch(const ShapeContext& context) {
  Shape shape = context.shape(0);
  require(shape.size() == 3 || shape.size() == 4, "its input must have rank 3 or 4, not {}", shape.size());
  const int axes = rank_of(shape) - 2;
  unify_sizes(context.shape(1, 1)[0], axes, "the numbers of block sizes and of spatial axes");
  unify_shapes(context.shape(2), {axes, 2}, "the shape of its margins and the shape they must have");
  const auto blocks = context.ints(1);
  const auto margins = context.ints(2);
  if (!blocks || !margins) return {Shape(shape.size(), kUnknownSize)};
  for (int axis = 0; axis < axes; ++axis) {
    const std::int64_t block = (*blocks)[axis];
    const std::int64_t margin = std::int64_t{to_size((*margins)[2 * axis])} + to_size((*margins)[2 * axis + 1]);
    std::int32_t& size = shape[axis + 1];
    if (context.op() == Op::SPACE_TO_BATCH_ND) {
      size = divide_size(size == kUnknownSize ? size : to_size(size + margin), block);
      shape[0] = multiply_size(shape[0], block);
    } else {
      shape[0] = divide_size(shape[0], block);
      if (size != kUnknownSize) size = to_size(multiply_size(size, block) - margin);
    }
  }
  return {shape};
}

Kernel exchange_with_batch(const NodeView& node) {
  if (node.output().elements() == 0) return copy_input(node);
  const bool to_batch = node.op() == Op::SPACE_TO_BATCH_ND;
  Shape whole = to_batch ? node.input(0).shape : node.output().shape;
  Shape parts = to_batch ? node.output().shape : node.input(0).shape;
  std::vector<std::int64_t> blocks = node.constant_ints(1);
  std::vector<std::int64_t> margins = node.constant_ints(2);
  if (whole.size() == 3) {
    whole.insert(whole.begin() + 2, 1);
    parts.insert(parts.begin() + 2, 1);
    blocks.push_back(1);
    margins.push_back(0);
  }
  return [=, fill = Fill(node.output()), run = whole[3] * element_size(node.output().type)](const Operands& io) {
    if (to_batch) fill(nullptr, io.outputs[0]);
    std::int64_t in_parts = 0;
    for (std::int64_t part = 0; part < parts[0]; ++part) {
      const std::int64_t cell = part / whole[0];
      for (std::int64_t row = 0; row < parts[1]; ++row) {
        const std::int64_t y = row * blocks[0] + cell / blocks[1] - margins[0];
        for (std::int64_t column = 0; column < parts[2]; ++column, ++in_parts) {
          const std::int64_t x = column * blocks[1] + cell % blocks[1] - margins[2];
          if (y < 0 || y >= whole[1] || x < 0 || x >= whole[2]) continue;
          const std::int64_t in_whole = (part % whole[0] * whole[1] + y) * whole[2] + x;
          std::copy_n(io.in<std::byte>(0) + (to_batch ? in_whole : in_parts) * run, run,
                      io.out<std::byte>() + (to_batch ? in_parts : in_whole) * run);
        }
      }
    }
  };
}

Operator declare_depth(Op code, int tag, ShapeRule rule) {
  return {.code = code,
          .options = {tag, {{0, opt::block_size}}},
          .shape = rule,
          .variants = for_movable_types({{i8, 2}}, {same}, exchange_with_depth),
          .quantization = {QuantizationRule::Kind::kPreserved}};
}

Operator declare_batch(Op code, int tag) {
  return {.code = code,
          .options = {tag},
          .inputs = {3},
          .shape = exchanged_with_batch,
          .variants = for_movable_types({{i8, 2}, {i16, 4}}, {same, i32}, exchange_with_batch),
          .quantization = {QuantizationRule::Kind::kPreserved},
          .min_version = [](const NodeView& node) { return node.output().shape.size() == 4 ? 1 : 3; }};
}

}  // namespace

[[gnu::cold]] std::vector<Operator> blocks_operators() {
  return {
      declare_depth(Op::DEPTH_TO_SPACE, 94, depth_to_space_shape),
      declare_depth(Op::SPACE_TO_DEPTH, 19, space_to_depth_shape),
      declare_batch(Op::BATCH_TO_SPACE_ND, 24),
      declare_batch(Op::SPACE_TO_BATCH_ND, 25),
  };
}

}  // namespace hone
