// Taking elements by index, GATHER and GATHER_ND, or by a condition, SELECT and SELECT_V2.

#include <algorithm>

#include "ops/layout/indices.h"
#include "ops/layout/movement.h"
#include "ops/reference/coded_matrix.h"
#include "ops/schema/operator.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/tensor_keys.h"

namespace hone {
namespace {

using namespace types;

constexpr TypeSet kIndex = i16 | any_index;

int batch_axes(const NodeView& node, int index_rank) {
  const std::int32_t given = node.option(opt::batch_axes);
  require(given >= -index_rank && given <= index_rank, "has {} batch axes, and its indices rank {}", given, index_rank);
  return given < 0 ? given + index_rank : given;
}

Shapes gathered(const ShapeContext& context) {
  Shape shape = context.shape(0);
  const Shape& indices = context.shape(1);
  const int axis = resolve_axis(context.option(opt::axis), rank_of(shape));
  const int batch = batch_axes(context, rank_of(indices));
  require(batch <= axis, "its axis {} is one of its {} batch axes", axis, batch);
  for (int shared = 0; shared < batch; ++shared)
    shape[shared] = unify_sizes(shape[shared], indices[shared], "the batch sizes of input and indices");
  shape.insert(shape.erase(shape.begin() + axis), indices.begin() + batch, indices.end());
  return {shape};
}

Kernel gather(const NodeView& node) {
  const Tensor& input = node.input(0);
  const Shape& indices = node.input(1).shape;
  const int axis = resolve_axis(node.option(opt::axis), rank_of(input.shape));
  const int batch = batch_axes(node, rank_of(indices));
  const std::int64_t run_bits = AroundAxis(input.shape, axis).inner * bit_width(input.type);
  require(run_bits % 8 == 0, "the INT4 slices that it takes must have an even number of elements");
  return [type = node.input(1).type, batches = element_count(indices, 0, batch),
          outer = element_count(input.shape, batch, axis), size = input.shape[axis], run = run_bits / 8,
          picked =
              std::vector<std::int32_t>(element_count(indices, batch, rank_of(indices)))](const Operands& io) mutable {
    const auto* source = io.in<std::byte>(0);
    auto* target = io.out<std::byte>();
    std::int64_t position = 0;
    for (std::int64_t done = 0; done < batches; ++done) {
      for (std::int32_t& index : picked) index = checked_index(type, io.inputs[1], position++, size);
      for (std::int64_t block = 0; block < outer; ++block, source += size * run)
        target = copy_runs(source, picked, run, target);
    }
  };
}

Kernel gather_blocks(const NodeView& node) {
  const Tensor& table = node.input(0);
  require(rank_of(table.shape) == 2 && resolve_axis(node.option(opt::axis), 2) == 0,
          "a table of blocks must be a matrix, and only its rows can be taken");
  return [type = node.input(1).type, count = node.input(1).elements(), shape = table.shape,
          matrix = CodedMatrix(table)](const Operands& io) mutable {
    for (std::int64_t place = 0; place < count; ++place)
      matrix.read(io.inputs[0], checked_index(type, io.inputs[1], place, shape[0]), io.out<float>() + place * shape[1]);
  };
}

Shapes gathered_by_coordinates(const ShapeContext& context) {
  const Shape& input = context.shape(0);
  Shape shape = context.shape(1);
  require(!shape.empty(), "its indices must not be a scalar");
  const std::int32_t depth = shape.back();
  if (depth == kUnknownSize) return {};
  require(depth <= rank_of(input), "indexes {} axes of an input of rank {}", depth, input.size());
  shape.pop_back();
  shape.insert(shape.end(), input.begin() + depth, input.end());
  return {shape};
}

Kernel gather_by_coordinates(const NodeView& node) {
  const Shape& input = node.input(0).shape;
  const Shape& indices = node.input(1).shape;
  return [type = node.input(1).type, sizes = Shape(input.begin(), input.begin() + indices.back()),
          rows = element_count(indices, 0, rank_of(indices) - 1),
          run = element_count(input, indices.back(), rank_of(input)) *
                element_size(node.output().type)](const Operands& io) {
    for (std::int64_t row = 0; row < rows; ++row) {
      std::copy_n(io.in<std::byte>(0) + checked_position(type, io.inputs[1], row, sizes) * run, run,
                  io.out<std::byte>() + row * run);
    }
  };
}

/// SELECT's condition is a scalar, has the shape of the choices, or is a vector along their first axis.
Shapes selected(const ShapeContext& context) {
  const Shape& condition = context.shape(0);
  const auto is_single = [&](int input) { return element_count(context.shape(input)) == 1; };
  if (is_single(0) && is_single(1) && is_single(2)) return {context.shape(1)};
  const Shape shape = unify_shapes(context.shape(1), context.shape(2), "the shapes of its choices");
  if (condition.size() == 1 && !shape.empty()) {
    unify_sizes(condition[0], shape[0], "the first sizes of condition and choices");
  } else if (!condition.empty()) {
    unify_shapes(shape, condition, "the shapes of choices and condition");
  }
  return {shape};
}

Kernel select(const NodeView& node) {
  const Shape& shape = node.output().shape;
  std::array<Strides, 3> layouts;
  for (int input = 0; input < 3; ++input) {
    Shape sizes = node.input(input).shape;
    if (node.op() == Op::SELECT) sizes.resize(shape.size(), 1);
    layouts[input] = broadcast_strides(sizes, rank_of(shape));
  }
  return visit_width(node.output().type, [&]<class T>(T) -> Kernel {
    return [walk = StridedWalk<3>(shape, layouts)](const Operands& io) {
      const auto* condition = io.in<std::uint8_t>(0);
      const T* yes = io.in<T>(1);
      const T* no = io.in<T>(2);
      T* output = io.out<T>();
      walk.for_each([&](const auto& at) { *output++ = condition[at[0]] != 0 ? yes[at[1]] : no[at[2]]; });
    };
  });
}

std::vector<Variant> gather_variants() {
  std::vector<Variant> variants = for_movable_types({{i8, 2}, {boolean, 3}, {i16, 4}}, {same, kIndex}, gather);
  variants.push_back({{i4, kIndex}, {i4}, 7, gather});
  variants.push_back({{ggml, kIndex}, {f32}, 1, gather_blocks});
  return variants;
}

int gather_version(const NodeView& node) {
  if (node.input(1).type == DataType::kInt16) return 6;
  return node.option(opt::batch_axes) != 0 ? 5 : 1;
}

}  // namespace

[[gnu::cold]] std::vector<Operator> gathering_operators() {
  return {
      {.code = Op::GATHER,
       .options = {23, {{0, opt::axis}, {1, opt::batch_axes}}},
       .inputs = {2},
       .shape = gathered,
       .variants = gather_variants(),
       .quantization = kPreserved,
       .traits = kPicks,
       .min_version = gather_version},
      {.code = Op::GATHER_ND,
       .options = {83},
       .inputs = {2},
       .shape = gathered_by_coordinates,
       .variants = for_movable_types({{i16, 3}, {boolean, 5}}, {same, kIndex}, gather_by_coordinates),
       .quantization = kPreserved,
       .traits = kPicks,
       .min_version = [](const NodeView& node) { return node.input(1).type == DataType::kInt16 ? 4 : 1; }},
      {.code = Op::SELECT,
       .options = {47},
       .inputs = {3},
       .shape = selected,
       .variants = for_movable_types({{i8, 2}, {u32, 4}}, {boolean, same}, select),
       .quantization = kPreserved,
       .min_version = [](const NodeView& node) { return node.output().shape.size() > 4 ? 3 : 1; }},
      {.code = Op::SELECT_V2,
       .options = {98},
       .inputs = {3},
       .shape = broadcast_shape,
       .variants = for_movable_types({{u32, 2}}, {boolean, same}, select),
       .quantization = kPreserved,
       .traits = kElementwise},
  };
}

}  // namespace hone
