// Looking up the rows of a table, and Circle's rotary position embedding, ROPE.

#include <cmath>

#include "ops/layout/strided_walk.h"
#include "ops/reference/coded_matrix.h"
#include "ops/reference/dynamic_range.h"
#include "ops/schema/circle_keys.h"
#include "ops/schema/operator.h"

namespace hone {
namespace {

using namespace types;

Shapes lookup_shape(const ShapeContext& context) {
  Shape shape = context.shape(1);
  require(rank_of(shape) >= 2, "its table has rank {}, and needs 2 or more", shape.size());
  shape[0] = context.shape(0, 1)[0];
  return {shape};
}

void check_row(std::int32_t row, std::int32_t rows) {
  require(row >= 0 && row < rows, "index {} is out of range: its table has {} rows", row, rows);
}

template <class CopyRow>
Kernel look_up(const NodeView& node, CopyRow copy_row) {
  return [count = node.input(0).shape[0], rows = node.input(1).shape[0], copy_row](const Operands& io) mutable {
    for (std::int64_t place = 0; place < count; ++place) {
      const std::int32_t row = io.in<std::int32_t>(0)[place];
      check_row(row, rows);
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

Kernel decode_rows(const NodeView& node) {
  const Tensor& table = node.input(1);
  require(rank_of(table.shape) == 2, "a table of blocks or of 16-bit floats must have rank 2");
  return look_up(node, [size = row_size(table), matrix = CodedMatrix(table), stored = table.data, reads = 0U](
                           const Operands& io, int row, std::int64_t place) mutable {
    matrix.read(io.inputs[1], row, io.out<float>() + place * size);
    // The system maps far more than a row, and a table is often in memory already, packed for the output layer.
    constexpr unsigned kRowsBetweenReleases = 4;
    if (++reads % kRowsBetweenReleases == 0) stored.release_pages();
  });
}

Kernel dequantize_rows(const NodeView& node) {
  const Tensor& table = node.input(1);
  if (table.blocks) return decode_rows(node);
  const std::int64_t size = row_size(table);
  return look_up(node, [size, scales = WeightScales(table, 0),
                        unpacked = std::vector<std::int8_t>(table.type == DataType::kInt4 ? size : 0)](
                           const Operands& io, int row, std::int64_t place) mutable {
    unpack_int4(io.inputs[1], row * size, unpacked);
    const std::int8_t* values = unpacked.empty() ? io.in<std::int8_t>(1) + row * size : unpacked.data();
    std::transform(values, values + size, io.out<float>() + place * size,
                   [scale = scales.at(row)](std::int8_t value) { return static_cast<float>(value) * scale; });
  });
}

constexpr std::array<std::string_view, 3> kCombinerNames = {"SUM", "MEAN", "SQRTN"};
enum class Combiner : std::int8_t { kSum, kMean, kRootOfSquares };
constexpr OptionKey<Combiner> kCombiner{"combiner", Combiner::kSum, kCombinerNames};
/// A sparse tensor of row numbers and their weights. Those that differ only along its last axis are combined.
enum SparseInput : int { kRows, kPlaces, kDenseShape, kWeights, kTable };

Shapes sparse_lookup_shape(const ShapeContext& context) {
  const Shape& places = context.shape(kPlaces, 2);
  const Shape& table = context.shape(kTable);
  unify_sizes(context.shape(kRows, 1)[0], places[0], "the numbers of ids and of indices");
  unify_sizes(context.shape(kWeights, 1)[0], places[0], "the numbers of weights and of indices");
  const std::int32_t rank =
      unify_sizes(context.shape(kDenseShape, 1)[0], places[1], "the ranks of the indices and of the dense shape");
  require(rank_of(table) >= 2, "its table has rank {}, and needs 2 or more", table.size());
  if (rank == kUnknownSize) return {};
  require(rank >= 1 && rank <= kMaxRank, "its indices have rank {}", rank);
  Shape shape(rank - 1, kUnknownSize);
  if (const auto sizes = context.ints(kDenseShape))
    std::transform(sizes->begin(), sizes->end() - 1, shape.begin(), to_size);
  shape.insert(shape.end(), table.begin() + 1, table.end());
  return {shape};
}

Kernel sparse_lookup(const NodeView& node) {
  const int rank = node.input(kPlaces).shape[1];
  return [rank, shape = node.output().shape, count = node.input(kRows).shape[0], rows = node.input(kTable).shape[0],
          size = row_size(node.input(kTable)), combiner = node.option(kCombiner),
          totals = std::vector<float>(element_count(node.output().shape, 0, rank - 1))](const Operands& io) mutable {
    auto* output = io.out<float>();
    std::fill_n(output, totals.size() * size, 0.0F);
    std::fill(totals.begin(), totals.end(), 0.0F);
    for (int entry = 0; entry < count; ++entry) {
      const std::int32_t row = io.in<std::int32_t>(kRows)[entry];
      check_row(row, rows);
      std::int64_t target = 0;
      for (int axis = 0; axis < rank - 1; ++axis) {
        const std::int32_t at = io.in<std::int32_t>(kPlaces)[entry * rank + axis];
        require(at >= 0 && at < shape[axis], "index {} is out of range on an axis of {}", at, shape[axis]);
        target = target * shape[axis] + at;
      }
      const float weight = io.in<float>(kWeights)[entry];
      totals[target] += combiner == Combiner::kMean ? weight : weight * weight;
      for (int index = 0; index < size; ++index)
        output[target * size + index] += weight * io.in<float>(kTable)[row * size + index];
    }
    if (combiner == Combiner::kSum) return;
    for (const float total : totals) {
      const float divisor = combiner == Combiner::kMean ? total : std::sqrt(total);
      for (int index = 0; index < size && total != 0; ++index) output[index] /= divisor;
      output += size;
    }
  };
}

Shapes keyed_lookup_shape(const ShapeContext& context) {
  Shape shape = context.shape(2);
  require(!shape.empty(), "its values are a scalar");
  unify_sizes(context.shape(1, 1)[0], shape[0], "the numbers of keys and of values");
  shape[0] = context.shape(0, 1)[0];
  return {shape, {shape[0]}};
}

/// A key that is not there gives zeros, and a 0 in the second output.
Kernel keyed_lookup(const NodeView& node) {
  return [count = node.input(0).shape[0], rows = node.input(1).shape[0],
          bytes = row_size(node.input(2)) * element_size(node.output().type)](const Operands& io) {
    const std::span keys(io.in<std::int32_t>(1), rows);
    require(std::is_sorted(keys.begin(), keys.end()), "its keys are not in ascending order");
    std::fill_n(io.out<std::byte>(), count * bytes, std::byte{});
    for (int place = 0; place < count; ++place) {
      const std::int32_t key = io.in<std::int32_t>(0)[place];
      const auto found = std::lower_bound(keys.begin(), keys.end(), key);
      const bool is_hit = found != keys.end() && *found == key;
      io.out<std::uint8_t>(1)[place] = is_hit ? 1 : 0;
      if (is_hit)
        std::copy_n(io.in<std::byte>(2) + (found - keys.begin()) * bytes, bytes, io.out<std::byte>() + place * bytes);
    }
  };
}

Shapes rope_shape(const ShapeContext& context) {
  const Shape& shape = context.shape(0);
  require(context.option(opt::rope_mode) == 0 || context.option(opt::rope_mode) == 1, "its mode {} is unknown",
          context.option(opt::rope_mode));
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
  return [walk, pairs, neighbours = node.option(opt::rope_mode) == 1](const Operands& io) {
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

[[gnu::cold]] std::vector<Operator> embedding_operators() {
  constexpr TypeSet kRowTypes = f32 | i8 | u8 | i16 | i32 | i64;
  std::vector<Variant> lookups = for_each_type({{kRowTypes, 1}}, {i32, same}, {same}, copy_rows);
  lookups.push_back({{i32, i8 | u8}, {f32}, 1, dequantize_rows});
  lookups.push_back({{i32, i4}, {f32}, 4, dequantize_rows});
  lookups.push_back({{i32, f16 | bf16 | ggml}, {f32}, 1, decode_rows});
  return {
      {.code = Op::EMBEDDING_LOOKUP,
       .inputs = {2},
       .shape = lookup_shape,
       .variants = lookups,
       .min_version = [](const NodeView& node) { return node.input(1).quantization.scales.size() > 1 ? 4 : 1; }},
      {.code = Op::EMBEDDING_LOOKUP_SPARSE,
       .options = {20, {{0, kCombiner}}},
       .inputs = {5},
       .shape = sparse_lookup_shape,
       .variants = {{{i32, i32, i32, f32}, {f32}, 1, sparse_lookup}}},
      {.code = Op::HASHTABLE_LOOKUP,
       .inputs = {3},
       .shape = keyed_lookup_shape,
       .variants = for_each_type({{kRowTypes, 1}}, {i32, i32, same}, {same, u8}, keyed_lookup)},
      {.code = Op::ROPE,
       .options = {249, {{0, opt::rope_mode}}},
       .inputs = {3},
       .shape = rope_shape,
       .variants = {{{f32}, {f32}, 1, rope}}},
  };
}

}  // namespace hone
