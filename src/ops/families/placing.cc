// Operators that put elements at chosen places of a larger tensor.

#include <algorithm>

#include "ops/layout/indices.h"
#include "ops/layout/movement.h"
#include "ops/schema/operator.h"

namespace hone {
namespace {

using namespace types;

constexpr OptionKey<bool> kValidatesIndices{"validate_indices"};

/// The inputs are the indices, the output's shape, the values and the default. Indices of rank 0 or 1 are into a
/// vector.
Shapes densified(const ShapeContext& context) {
  const Shape& indices = context.shape(0);
  require(indices.size() <= 2, "its indices must have at most rank 2, not {}", indices.size());
  unify_sizes(indices.size() == 2 ? indices[1] : 1, context.shape(1, 1)[0],
              "the length of an index and the rank of the output");
  if (!context.shape(2).empty())
    unify_sizes(context.shape(2, 1)[0], indices.empty() ? 1 : indices[0], "the numbers of values and of indices");
  require_single(context, 3);
  return shape_from(context, 1);
}

Kernel sparse_to_dense(const NodeView& node) {
  const Tensor& indices = node.input(0);
  const auto bytes = static_cast<std::int64_t>(element_size(node.output().type));
  return [fill = Fill(node.output()), type = indices.type, count = indices.shape.empty() ? 1 : indices.shape[0],
          shape = node.output().shape, bytes, step = node.input(2).shape.empty() ? 0 : bytes](const Operands& io) {
    fill(io.inputs[3], io.outputs[0]);
    for (std::int64_t row = 0; row < count; ++row) {
      std::copy_n(io.in<std::byte>(2) + row * step, bytes,
                  io.out<std::byte>() + checked_position(type, io.inputs[0], row, shape) * bytes);
    }
  };
}

Shapes updated(const ShapeContext& context) {
  const Shape& shape = context.shape(0);
  const Shape& update = context.shape(1, rank_of(shape));
  unify_sizes(context.shape(2, 1)[0], rank_of(shape), "the number of start indices and the rank of the input");
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    require(shape[axis] == kUnknownSize || update[axis] <= shape[axis], "an update of {} does not fit an axis of {}",
            update[axis], shape[axis]);
  }
  return {shape};
}

/// The start is moved as far as the update needs to fit.
Kernel update_slice(const NodeView& node) {
  const Tensor& output = node.output();
  const Shape& update = node.input(1).shape;
  const Strides strides = dense_strides(output.shape);
  return [copy_all = copy_input(node), copy = BlockCopy(output.type, update, {dense_strides(update)}, {strides}),
          shape = output.shape, update, strides, type = node.input(2).type,
          bytes = element_size(output.type)](const Operands& io) {
    copy_all(io);
    std::int64_t offset = 0;
    for (int axis = 0; axis < rank_of(shape); ++axis) {
      offset +=
          std::clamp<std::int64_t>(index_at(type, io.inputs[2], axis), 0, shape[axis] - update[axis]) * strides[axis];
    }
    copy(io.inputs[1], io.out<std::byte>() + offset * bytes);
  };
}

Shapes squared(const ShapeContext& context) {
  Shape shape = context.shape(0);
  require(!shape.empty(), "its input must not be a scalar");
  shape.push_back(shape.back());
  return {shape};
}

Shapes with_diagonal(const ShapeContext& context) {
  Shape diagonal = context.shape(0);
  require(diagonal.size() >= 2, "its input must have at least rank 2, not {}", diagonal.size());
  const std::int32_t columns = diagonal.back();
  diagonal.pop_back();
  diagonal.back() = std::min(diagonal.back(), columns);  // An unknown size is the smallest.
  unify_shapes(context.shape(1), diagonal, "the shape of its diagonal and the shape it must have");
  return same_shape(context);
}

BlockCopy onto_diagonal(const Tensor& diagonal, const Tensor& matrices) {
  Strides strides = dense_strides(matrices.shape);
  strides.pop_back();
  ++strides.back();
  return {diagonal.type, diagonal.shape, {dense_strides(diagonal.shape)}, {strides}};
}

Kernel make_diagonal(const NodeView& node) {
  return [fill = Fill(node.output()), copy = onto_diagonal(node.input(0), node.output())](const Operands& io) {
    fill(nullptr, io.outputs[0]);
    copy(io.inputs[0], io.outputs[0]);
  };
}

Kernel set_diagonal(const NodeView& node) {
  return [copy_all = copy_input(node), copy = onto_diagonal(node.input(1), node.output())](const Operands& io) {
    copy_all(io);
    copy(io.inputs[1], io.outputs[0]);
  };
}

/// Input 1 has each axis's distance between elements, and input 2 fills the gaps.
Shapes dilated(const ShapeContext& context) {
  Shape shape = context.shape(0);
  unify_sizes(context.shape(1, 1)[0], rank_of(shape), "the number of dilations and the rank of the input");
  require_single(context, 2);
  const auto steps = context.ints(1);
  if (!steps) return {Shape(shape.size(), kUnknownSize)};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    require((*steps)[axis] > 0, "a dilation must be above 0, not {}", (*steps)[axis]);
    if (shape[axis] > 0) shape[axis] = to_size(std::int64_t{multiply_size(shape[axis] - 1, (*steps)[axis])} + 1);
  }
  return {shape};
}

Kernel dilate(const NodeView& node) {
  const Tensor& input = node.input(0);
  const std::vector<std::int64_t> steps = node.constant_ints(1);
  Strides strides = dense_strides(node.output().shape);
  std::transform(strides.begin(), strides.end(), steps.begin(), strides.begin(), std::multiplies<>());
  return [fill = Fill(node.output()),
          copy = BlockCopy(input.type, input.shape, {dense_strides(input.shape)}, {strides})](const Operands& io) {
    fill(io.inputs[2], io.outputs[0]);
    copy(io.inputs[0], io.outputs[0]);
  };
}

}  // namespace

[[gnu::cold]] std::vector<Operator> placing_operators() {
  return {
      {.code = Op::SPARSE_TO_DENSE,
       .options = {50, {{0, kValidatesIndices}}},
       .inputs = {4},
       .shape = densified,
       .variants = for_movable_types({{i64, 2}, {i8 | u8, 3}}, {any_index, any_index, same}, sparse_to_dense)},
      {.code = Op::DYNAMIC_UPDATE_SLICE,
       .options = {117},
       .inputs = {3},
       .shape = updated,
       .variants = for_movable_types({{f16, 3}, {i16, 4}, {bf16, 6}}, {same, same, any_index}, update_slice),
       .quantization = {QuantizationRule::Kind::kPreserved},
       .updated_inputs = 1,
       .min_version = [](const NodeView& node) { return node.input(2).type == DataType::kInt64 ? 2 : 1; }},
      {.code = Op::MATRIX_DIAG,
       .options = {88},
       .shape = squared,
       .variants = for_movable_types({}, {same}, make_diagonal)},
      {.code = Op::MATRIX_SET_DIAG,
       .options = {90},
       .inputs = {2},
       .shape = with_diagonal,
       .variants = for_movable_types({}, {same}, set_diagonal)},
      {.code = Op::DILATE,
       .options = {.tag = 18, .in_second_union = true},
       .inputs = {3},
       .shape = dilated,
       .variants = for_movable_types({}, {same, i32, same}, dilate)},
  };
}

}  // namespace hone
