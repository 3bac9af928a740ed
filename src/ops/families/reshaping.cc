// Operators that give the same elements another shape or order, and SHAPE and RANK, which report one.

#include <algorithm>

#include "ops/layout/movement.h"
#include "ops/layout/view.h"
#include "ops/schema/operator.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/tensor_keys.h"

namespace hone {
namespace {

using namespace types;
using Kind = QuantizationRule::Kind;

/// The second input gives the sizes if it is a vector; older files have them in the options.
std::optional<std::vector<std::int64_t>> requested_sizes(const ShapeContext& context) {
  if (context.has_input(1) && context.shape(1).size() == 1) return context.ints(1);
  std::vector<std::int32_t> sizes = context.option(opt::new_shape);
  if (sizes == std::vector<std::int32_t>{0}) sizes.clear();  // How the oldest converters wrote a scalar.
  return std::vector<std::int64_t>(sizes.begin(), sizes.end());
}

Shapes reshaped(const ShapeContext& context) {
  const auto sizes = requested_sizes(context);
  if (!sizes) {
    const std::int32_t rank = context.shape(1)[0];
    return rank == kUnknownSize || rank > kMaxRank ? Shapes() : Shapes{Shape(rank, kUnknownSize)};
  }
  Shape shape;
  for (const std::int64_t size : *sizes) shape.push_back(size == -1 ? kUnknownSize : to_size(size));
  if (std::ranges::count(shape, kUnknownSize) > 1) fail("the new shape {} has more than one -1", to_string(shape));
  const std::int64_t count = element_count(context.shape(0));
  if (count == kUnknownSize) return {shape};

  const Shape requested = shape;
  if (const auto open = std::find(shape.begin(), shape.end(), kUnknownSize); open != shape.end()) {
    *open = 1;
    const std::int64_t others = element_count(shape);
    *open = to_size(others == 0 ? 0 : count / others);
  }
  if (element_count(shape) != count)
    fail("cannot reshape {} ({} elements) to {}", to_string(context.shape(0)), count, to_string(requested));
  return {shape};
}

Shapes squeezed(const ShapeContext& context) {
  const Shape& input = context.shape(0);
  const std::vector<std::int32_t> axes = context.option(opt::squeezed_axes);
  if (axes.empty() && !is_known(input)) return {};
  std::vector<bool> listed(input.size());
  for (const std::int32_t axis : axes) {
    const int resolved = resolve_axis(axis, rank_of(input));
    unify_sizes(input[resolved], 1, "the size of a squeezed axis and the size it must have");
    listed[resolved] = true;
  }
  Shape shape;
  for (std::size_t axis = 0; axis < input.size(); ++axis) {
    if (axes.empty() ? input[axis] != 1 : !listed[axis]) shape.push_back(input[axis]);
  }
  return {shape};
}

Shapes expanded(const ShapeContext& context) {
  Shape shape = context.shape(0);
  const auto axis = context.ints(1);
  if (!axis) return {};
  require(axis->size() == 1, "takes one axis, not {}", axis->size());
  shape.insert(shape.begin() + resolve_axis(axis->front(), rank_of(shape) + 1), 1);
  return {shape};
}

template <class T>
std::vector<T> permute(const std::vector<T>& values, const std::vector<std::int64_t>& permutation) {
  require(permutation.size() == values.size(), "its permutation has {} axes, and its input {}", permutation.size(),
          values.size());
  std::vector<T> result;
  std::vector<bool> seen(values.size());
  for (const std::int64_t entry : permutation) {
    const int axis = resolve_axis(entry, static_cast<int>(values.size()));
    require(!seen[axis], "its permutation names axis {} twice", axis);
    seen[axis] = true;
    result.push_back(values[axis]);
  }
  return result;
}

Shapes transposed_sizes(const ShapeContext& context) {
  const auto permutation = context.ints(1);
  return {permutation ? permute(context.shape(0), *permutation) : Shape(context.shape(0).size(), kUnknownSize)};
}

Kernel transpose(const NodeView& node) { return gather_block(node, node.output().shape, transpose_view(node).from); }

template <class T>
Kernel report_shape(const NodeView& node) {
  return [shape = node.input(0).shape](const Operands& io) { std::copy(shape.begin(), shape.end(), io.out<T>()); };
}

Kernel report_rank(const NodeView& node) {
  return [rank = rank_of(node.input(0).shape)](const Operands& io) { *io.out<std::int32_t>() = rank; };
}

Operator declare_reshape(Op code, OptionTable options, Arity inputs, ShapeRule rule) {
  return {.code = code,
          .options = std::move(options),
          .inputs = inputs,
          .shape = rule,
          .variants = for_each_type({{kMovable}}, {same, any_index}, {same}, copy_input),
          .quantization = {Kind::kPreserved},
          .traits = kReshape};
}

}  // namespace

View transpose_view(const NodeView& node) {
  return {node.output().shape, {permute(dense_strides(node.input(0).shape), node.constant_ints(1))}};
}

[[gnu::cold]] std::vector<Operator> reshaping_operators() {
  return {
      declare_reshape(Op::RESHAPE, {17, {{0, opt::new_shape}}}, {1, 2}, reshaped),
      declare_reshape(Op::SQUEEZE, {30, {{0, opt::squeezed_axes}}}, {1}, squeezed),
      declare_reshape(Op::EXPAND_DIMS, {52}, {2}, expanded),
      {.code = Op::TRANSPOSE,
       .options = {26},
       .inputs = {2},
       .shape = transposed_sizes,
       .variants = for_movable_types({{i8, 2}, {boolean, 3}, {i16, 5}, {bf16, 8}, {f16, 9}}, {same, i32}, transpose),
       .quantization = {Kind::kPreserved},
       .traits = kReorders,
       .min_version =
           [](const NodeView& node) {
             if (node.output().shape.size() > 6) return 8;
             if (node.output().shape.size() > 5) return 6;
             return node.output().shape.size() > 4 ? 4 : 1;
           }},
      {.code = Op::SHAPE,
       .options = {55, {{0, opt::shape_type}}, false, "out_type:type"},
       .shape = [](const ShapeContext& context) { return Shapes{{rank_of(context.shape(0))}}; },
       .variants = {{{kMovable}, {i32}, 1, report_shape<std::int32_t>},
                    {{kMovable}, {i64}, 1, report_shape<std::int64_t>}},
       .traits = kReadsOnlyShapes},
      {.code = Op::RANK,
       .options = {86},
       .shape = [](const ShapeContext& /*context*/) { return Shapes(1); },
       .variants = {{{kMovable}, {i32}, 1, report_rank}},
       .traits = kReadsOnlyShapes},
  };
}

}  // namespace hone
