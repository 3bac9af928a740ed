// EMBEDDING_LOOKUP, and Circle's rotary position embedding, ROPE.

#include "ops/hybrid.h"
#include "ops/operator.h"
#include "ops/strided_walk.h"

namespace hone {
namespace {

using namespace types;

Shapes lookup_shape(const ShapeContext& context) {
  Shape shape = context.shape(1);
  require(rank_of(shape) >= 2, "its table has rank {}, and needs 2 or more", shape.size());
  shape[0] = context.shape(0, 1)[0];
  return {shape};
}

template <class CopyRow>
Kernel look_up(const NodeView& node, CopyRow copy_row) {
  return [count = node.input(0).shape[0], rows = node.input(1).shape[0], copy_row](const Operands& io) mutable {
    for (std::int64_t place = 0; place < count; ++place) {
      const std::int32_t row = io.in<std::int32_t>(0)[place];
      require(row >= 0 && row < rows, "index {} is out of range: its table has {} rows", row, rows);
      copy_row(io, row, place);
    }
  };
}

std::int64_t row_size(const Tensor& table) { return element_count(table.shape, 1, rank_of(table.shape)); }

Kernel copy_rows(const NodeView& node) {
  const Tensor& table = node.input(1);
  require(table.quantization.scales.size() <= 1 && !table.blocks, "a table with several scales needs a float output");
  return look_up(node,
                 [bytes = row_size(table) * element_size(table.type)](const Operands& io, int row, std::int64_t place) {
                   std::copy_n(io.in<std::byte>(1) + row * bytes, bytes, io.out<std::byte>() + place * bytes);
                 });
}

Kernel dequantize_rows(const NodeView& node) {
  const Tensor& table = node.input(1);
  const std::int64_t size = row_size(table);
  return look_up(node, [size, scales = WeightScales(table, 0),
                        unpacked = std::vector<std::int8_t>(table.type == DataType::kInt4 ? size : 0)](
                           const Operands& io, int row, std::int64_t place) mutable {
    unpack_int4(io.inputs[1], row * size, unpacked);
    const std::int8_t* values = unpacked.empty() ? io.in<std::int8_t>(1) + row * size : unpacked.data();
    for (int index = 0; index < size; ++index) {
      const float scale = scales.at(row, scales.block() != 0 ? index / scales.block() : 0);
      io.out<float>()[place * size + index] = static_cast<float>(values[index]) * scale;
    }
  });
}

/// 0 turns each element of a row's first half with its like in the second (GPT-NeoX); 1 turns neighbours (GPT-J).
constexpr OptionKey<std::int32_t> kMode{"mode"};

Shapes rope_shape(const ShapeContext& context) {
  const Shape& shape = context.shape(0);
  require(context.option(kMode) == 0 || context.option(kMode) == 1, "its mode {} is unknown", context.option(kMode));
  require(!shape.empty() && (shape.back() == kUnknownSize || shape.back() % 2 == 0), "its rows must have an even size");
  for (const int input : {1, 2}) {
    const Shape& table = context.shape(input);
    require(!table.empty() && table.size() <= shape.size(), "its tables must have a rank from 1 to that of its input");
    for (std::size_t back = 1; back <= table.size(); ++back) {
      const std::int32_t size = table[table.size() - back];
      if (back == 1 || size != 1)
        unify_sizes(size, shape[shape.size() - back], "the sizes of its input and of a table");
    }
  }
  return {shape};
}

Kernel rope(const NodeView& node) {
  Shape rows = node.output().shape;
  const int pairs = rows.back() / 2;
  const Strides strides = dense_strides(rows);
  rows.back() = std::min(pairs, 1);
  const StridedWalk<3> walk(rows, {strides, broadcast_strides(node.input(1).shape, rank_of(rows)),
                                   broadcast_strides(node.input(2).shape, rank_of(rows))});
  return [walk, pairs, neighbours = node.option(kMode) == 1](const Operands& io) {
    walk.for_each([&](const auto& at) {
      const float* input = io.in<float>(0) + at[0];
      const float* sines = io.in<float>(1) + at[1];
      const float* cosines = io.in<float>(2) + at[2];
      float* output = io.out<float>() + at[0];
      for (int pair = 0; pair < pairs; ++pair) {
        const int a = neighbours ? 2 * pair : pair;
        const int b = a + (neighbours ? 1 : pairs);
        output[a] = input[a] * cosines[a] - input[b] * sines[a];
        output[b] = input[a] * sines[b] + input[b] * cosines[b];
      }
    });
  };
}

}  // namespace

std::vector<Operator> embedding_operators() {
  std::vector<Variant> lookups = for_each_type({{f32 | i8 | u8 | i16 | i32 | i64, 1}}, {i32, same}, {same}, copy_rows);
  lookups.push_back({{i32, i8 | u8}, {f32}, 1, dequantize_rows});
  lookups.push_back({{i32, i4}, {f32}, 4, dequantize_rows});
  return {
      {.code = Op::EMBEDDING_LOOKUP,
       .inputs = {2},
       .shape = lookup_shape,
       .variants = lookups,
       .min_version = [](const NodeView& node) { return node.input(1).quantization.scales.size() > 1 ? 4 : 1; }},
      {.code = Op::ROPE,
       .options = {249, {{0, kMode}}},
       .inputs = {3},
       .shape = rope_shape,
       .variants = {{{f32}, {f32}, 1, rope}}},
  };
}

}  // namespace hone
