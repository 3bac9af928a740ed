// Operators that give positions: ARG_MAX, ARG_MIN, TOPK_V2, WHERE, UNIQUE and BUCKETIZE.

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>

#include "ops/layout/indices.h"
#include "ops/layout/movement.h"
#include "ops/schema/operator.h"
#include "ops/schema/tensor_keys.h"

namespace hone {
namespace {

using namespace types;

constexpr OptionKey<DataType> kUniqueIndexType{"idx_out_type", DataType::kInt32};

void store_index(DataType type, void* data, std::int64_t position, std::int64_t index) {
  visit_width(type, [&]<class T>(T) { static_cast<T*>(data)[position] = static_cast<T>(index); });
}

/// A BOOL is visited as its byte.
template <class Visitor>
decltype(auto) visit_input(const NodeView& node, const Visitor& visitor) {
  return visit_number_type(node.input(0).type == DataType::kBool ? DataType::kUInt8 : node.input(0).type, visitor);
}

Shapes without_axis(const ShapeContext& context) {
  Shape shape = context.shape(0);
  require(!shape.empty(), "its input must not be a scalar");
  const auto given = single_int(context, 1);
  if (!given) return {Shape(shape.size() - 1, kUnknownSize)};
  const int axis = resolve_axis(*given, rank_of(shape));
  require(shape[axis] != 0, "axis {} has no elements to choose from", axis);
  shape.erase(shape.begin() + axis);
  return {shape};
}

/// Of equal elements the first wins.
Kernel find_extreme(const NodeView& node) {
  const Shape& shape = node.input(0).shape;
  const AroundAxis around(shape, resolve_axis(node.constant_ints(1)[0], rank_of(shape)));
  return visit_input(node, [&]<class T>(T) -> Kernel {
    return [around, type = node.output().type, largest = node.op() == Op::ARG_MAX](const Operands& io) {
      for (std::int64_t outer = 0; outer < around.outer; ++outer) {
        for (std::int64_t inner = 0; inner < around.inner; ++inner) {
          const T* line = io.in<T>(0) + outer * around.size * around.inner + inner;
          T best = line[0];
          std::int64_t found = 0;
          for (std::int64_t index = 1; index < around.size; ++index) {
            const T value = line[index * around.inner];
            const bool wins = largest ? value > best : value < best;
            best = wins ? value : best;
            found = wins ? index : found;
          }
          store_index(type, io.outputs[0], outer * around.inner + inner, found);
        }
      }
    };
  });
}

Shapes top_shapes(const ShapeContext& context) {
  Shape shape = context.shape(0);
  require(!shape.empty(), "its input must not be a scalar");
  require_single(context, 1);
  const DataType type = context.input(1).type;
  require((i16 | i32).contains(type), "its k must be INT16 or INT32, not {}", type_name(type));
  const Bytes& given = context.value(1);
  const std::int32_t count = given.present() ? to_size(index_at(type, given.data(), 0)) : kUnknownSize;
  require(shape.back() == kUnknownSize || count <= shape.back(), "cannot take the top {} of {}", count, shape.back());
  shape.back() = count;
  return {shape, shape};
}

/// A strict order even with NaN, which counts as the largest value.
template <class T>
bool is_below(T left, T right) {
  return left < right || (std::isnan(right) && !std::isnan(left));
}

Kernel find_top(const NodeView& node) {
  const AroundAxis around(node.input(0).shape, rank_of(node.input(0).shape) - 1);
  require(node.output(1).type != DataType::kInt16 || around.size <= 32768, "INT16 cannot index {} elements",
          around.size);
  return visit_input(node, [&]<class T>(T) -> Kernel {
    return [around, count = node.output().shape.back(), type = node.output(1).type,
            order = std::vector<std::int32_t>(around.size)](const Operands& io) mutable {
      for (std::int64_t row = 0; row < around.outer; ++row) {
        const T* line = io.in<T>(0) + row * around.size;
        std::iota(order.begin(), order.end(), 0);
        std::partial_sort(order.begin(), order.begin() + count, order.end(), [line](std::int32_t a, std::int32_t b) {
          return a < b ? !is_below(line[a], line[b]) : is_below(line[b], line[a]);
        });
        for (std::int32_t place = 0; place < count; ++place) {
          io.out<T>()[row * count + place] = line[order[place]];
          store_index(type, io.outputs[1], row * count + place, order[place]);
        }
      }
    };
  });
}

/// Calls `visit` with the position of each element that is not zero.
void for_each_nonzero(DataType type, const void* data, std::int64_t count,
                      const std::function<void(std::int64_t)>& visit) {
  require(kMovable.contains(type), "type {} is not supported here", type_name(type));
  visit_width(type, [&]<class T>(T) {
    // Minus zero has only its sign bit.
    const auto mask = static_cast<T>(type == DataType::kFloat32 ? 0x7FFFFFFFU : ~T{0});
    for (std::int64_t index = 0; index < count; ++index) {
      if ((static_cast<const T*>(data)[index] & mask) != 0) visit(index);
    }
  });
}

Shapes where_shape(const ShapeContext& context) {
  const Bytes& data = context.value(0);
  std::int32_t count = data.present() ? 0 : kUnknownSize;
  if (data.present())
    for_each_nonzero(context.input(0).type, data.data(), element_count(context.shape(0)),
                     [&](std::int64_t /*position*/) { ++count; });
  return {{count, rank_of(context.shape(0))}};
}

Kernel where(const NodeView& node) {
  return [type = node.input(0).type, shape = node.input(0).shape,
          strides = dense_strides(node.input(0).shape)](const Operands& io) {
    auto* output = io.out<std::int64_t>();
    for_each_nonzero(type, io.inputs[0], element_count(shape), [&](std::int64_t position) {
      for (std::size_t axis = 0; axis < shape.size(); ++axis) *output++ = position / strides[axis] % shape[axis];
    });
  };
}

/// For each element, the number of its value in the order of first appearance. Every NaN is a value of its own.
std::vector<std::int32_t> number_values(const NodeView& node, const void* data, std::int32_t count) {
  std::vector<std::int32_t> numbers(std::max(count, 0));
  std::map<std::int64_t, std::int32_t> seen;
  std::int32_t next = 0;
  for (std::int32_t index = 0; index < count; ++index) {
    const auto key = visit_input(node, [&]<class T>(T) -> std::optional<std::int64_t> {
      const T value = static_cast<const T*>(data)[index];
      if constexpr (std::is_floating_point_v<T>) {
        // Adding zero makes minus zero plain.
        return std::isnan(value) ? std::nullopt
                                 : std::optional<std::int64_t>(std::bit_cast<std::int32_t>(value + 0.0F));
      } else {
        return value;
      }
    });
    numbers[index] = key ? seen.try_emplace(*key, next).first->second : next;
    if (numbers[index] == next) ++next;
  }
  return numbers;
}

Shapes unique_shapes(const ShapeContext& context) {
  const Shape& input = context.shape(0, 1);
  if (!context.value(0).present()) return {Shape{kUnknownSize}, input};
  const std::vector<std::int32_t> numbers = number_values(context, context.value(0).data(), input[0]);
  return {Shape{numbers.empty() ? 0 : *std::max_element(numbers.begin(), numbers.end()) + 1}, input};
}

/// Its input is a constant, since the shape rule asked for it.
Kernel unique(const NodeView& node) {
  require(node.input(0).is_constant(), "its input must be a constant");
  return [numbers = number_values(node, node.input(0).data.data(), node.input(0).shape[0]), type = node.output(1).type,
          bytes = element_size(node.output().type)](const Operands& io) {
    for (std::int64_t index = std::ssize(numbers) - 1; index >= 0; --index) {
      std::copy_n(io.in<std::byte>(0) + index * bytes, bytes, io.out<std::byte>() + numbers[index] * bytes);
      store_index(type, io.outputs[1], index, numbers[index]);
    }
  };
}

Kernel bucketize(const NodeView& node) {
  const std::vector<float> boundaries = node.option(opt::boundaries);
  require(std::is_sorted(boundaries.begin(), boundaries.end()), "its boundaries must be sorted");
  return visit_type<float, double, std::int32_t, std::int64_t>(node.input(0).type, [&]<class T>(T) -> Kernel {
    return [boundaries, count = node.output().elements()](const Operands& io) {
      std::transform(io.in<T>(0), io.in<T>(0) + count, io.out<std::int32_t>(), [&](T x) {
        return std::upper_bound(boundaries.begin(), boundaries.end(), x) - boundaries.begin();
      });
    };
  });
}

Operator declare_arg_extreme(Op code, int tag) {
  return {.code = code,
          .options = {tag, {{0, opt::index_type}}, false, "output_type:type"},
          .inputs = {2},
          .shape = without_axis,
          .variants =
              for_each_type({{f32 | u8 | i32, 1}, {i8, 2}, {boolean, 3}}, {same, any_index}, {any_index}, find_extreme),
          .traits = kSeeksExtreme};
}

int top_version(const NodeView& node) {
  return node.input(1).type == DataType::kInt16 || node.output(1).type == DataType::kInt16 ? 3 : 1;
}

}  // namespace

[[gnu::cold]] std::vector<Operator> searching_operators() {
  return {
      declare_arg_extreme(Op::ARG_MAX, 40),
      declare_arg_extreme(Op::ARG_MIN, 57),
      {.code = Op::TOPK_V2,
       .options = {34},
       .inputs = {2},
       .shape = top_shapes,
       .variants = for_each_type({{f32 | u8 | i32 | i64, 1}, {i8, 2}, {i16, 3}}, {same, i16 | i32}, {same, i16 | i32},
                                 find_top),
       .traits = kSeeksExtreme,
       .min_version = top_version},
      {.code = Op::WHERE,
       .options = {85},
       .shape = where_shape,
       .variants = for_each_type({{boolean, 1}, {f32 | i8 | u8 | i32 | u32 | i64, 2}}, {same}, {i64}, where),
       .exact = kReadsNumbers},
      {.code = Op::UNIQUE,
       .options = {80, {{0, kUniqueIndexType}}, false, "idx_out_type:type"},
       .shape = unique_shapes,
       .variants = for_each_type({{f32 | i8 | u8 | i16 | i32 | i64}}, {same}, {same, any_index}, unique),
       .exact = kReadsAndWritesNumbers},
      {.code = Op::BUCKETIZE,
       .options = {115, {{0, opt::boundaries}}},
       .variants = {{{f32 | f64 | i32 | i64}, {i32}, 1, bucketize}},
       .exact = kReadsNumbers,
       .traits = kElementwise},
  };
}

}  // namespace hone
