// SPLIT into equal parts, SPLIT_V into parts of given sizes, and UNPACK, which drops the axis.

#include <algorithm>

#include "ops/layout/indices.h"
#include "ops/layout/movement.h"
#include "ops/schema/operator.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/tensor_keys.h"

namespace hone {
namespace {

using namespace types;

void require_outputs(const ShapeContext& context, const OptionKey<std::int32_t>& count) {
  require(context.option(count) == context.output_count(), "has {} outputs, and {} is {}", context.output_count(),
          count.name, context.option(count));
}

Shapes equal_parts(const ShapeContext& context) {
  require_outputs(context, opt::split_count);
  Shape shape = context.shape(1);
  if (const auto axis = single_int(context, 0)) {
    std::int32_t& size = shape[resolve_axis(*axis, rank_of(shape))];
    size = divide_size(size, context.output_count());
  } else {
    shape.assign(shape.size(), kUnknownSize);
  }
  return Shapes(context.output_count(), shape);
}

Shapes sized_parts(const ShapeContext& context) {
  require_outputs(context, opt::split_count);
  const Shape& input = context.shape(0);
  unify_sizes(context.shape(1, 1)[0], context.output_count(), "the numbers of sizes and of outputs");
  const auto sizes = context.ints(1);
  const auto given_axis = single_int(context, 2);
  if (!sizes || !given_axis) return Shapes(context.output_count(), Shape(input.size(), kUnknownSize));
  const int axis = resolve_axis(*given_axis, rank_of(input));
  const auto open = std::count(sizes->begin(), sizes->end(), -1);
  require(open <= 1, "more than one of its sizes is -1");
  std::int64_t total = 0;
  for (const std::int64_t size : *sizes) total += size == -1 ? 0 : to_size(size);
  const bool is_open = input[axis] == kUnknownSize;
  require(is_open || total == input[axis] || (open == 1 && total < input[axis]),
          "its sizes add up to {}, and the axis has {}", total, input[axis]);
  const std::int32_t rest = is_open ? kUnknownSize : to_size(input[axis] - total);
  Shapes shapes(sizes->size(), input);
  for (std::size_t part = 0; part < shapes.size(); ++part)
    shapes[part][axis] = (*sizes)[part] == -1 ? rest : to_size((*sizes)[part]);
  return shapes;
}

Shapes unpacked(const ShapeContext& context) {
  require_outputs(context, opt::unpacked_count);
  Shape shape = context.shape(0);
  const int axis = resolve_axis(context.option(opt::axis), rank_of(shape));
  unify_sizes(shape[axis], context.output_count(), "the size of the axis and the number of outputs");
  shape.erase(shape.begin() + axis);
  return Shapes(context.output_count(), shape);
}

/// Each output takes one run for every position of the axes before `axis`.
Kernel deal_runs(const NodeView& node, int data, std::int64_t axis) {
  const Tensor& input = node.input(data);
  const AroundAxis around(input.shape, resolve_axis(axis, rank_of(input.shape)));
  Placement from{{around.size * around.inner, 1}};
  std::vector<BlockCopy> copies;
  copies.reserve(node.output_count());
  for (int part = 0; part < node.output_count(); ++part) {
    const Shape block = {to_size(around.outer),
                         to_size(around.outer == 0 ? 0 : node.output(part).elements() / around.outer)};
    copies.emplace_back(input.type, block, from, Placement{dense_strides(block)});
    from.offset += block[1];
  }
  return [copies, data](const Operands& io) {
    for (std::size_t part = 0; part < copies.size(); ++part) copies[part](io.inputs[data], io.outputs[part]);
  };
}

Kernel split(const NodeView& node) { return deal_runs(node, 1, node.constant_ints(0)[0]); }
Kernel split_by_sizes(const NodeView& node) { return deal_runs(node, 0, node.constant_ints(2)[0]); }
Kernel unpack(const NodeView& node) { return deal_runs(node, 0, node.option(opt::axis)); }

}  // namespace

[[gnu::cold]] std::vector<Operator> splitting_operators() {
  return {
      {.code = Op::SPLIT,
       .options = {35, {{0, opt::split_count}}},
       .inputs = {2},
       .shape = equal_parts,
       .variants = for_movable_types({{i8, 2}, {i32, 3}, {i16, 4}}, {i32, same}, split),
       .quantization = kPreserved,
       .traits = kPicks},
      {.code = Op::SPLIT_V,
       .options = {79, {{0, opt::split_count}}},
       .inputs = {3},
       .shape = sized_parts,
       .variants = for_movable_types({{i8, 2}}, {same, any_index, i32}, split_by_sizes),
       .quantization = kPreserved,
       .traits = kPicks},
      {.code = Op::UNPACK,
       .options = {64, {{0, opt::unpacked_count}, {1, opt::axis}}},
       .shape = unpacked,
       .variants = for_movable_types({{i8 | u8, 2}, {boolean, 3}, {i16, 4}, {f16 | bf16, 5}}, {same}, unpack),
       .quantization = kPreserved,
       .traits = kPicks},
  };
}

}  // namespace hone
