// CAST, which converts values and ignores scales, and BITCAST, which keeps the bytes.

#include <array>
#include <bit>
#include <cmath>
#include <complex>
#include <limits>

#include "base/float16.h"
#include "ops/layout/movement.h"
#include "ops/schema/operator.h"
#include "ops/schema/tensor_keys.h"

namespace hone {
namespace {

using namespace types;

constexpr TypeSet kFirstTypes = f32 | u8 | i16 | i32 | i64 | boolean | c64;
constexpr TypeSet kCastable = kFirstTypes | u32 | i8 | u16 | f16 | f64 | bf16;

struct Truth {
  std::uint8_t byte;
};
struct Half {
  std::uint16_t bits;
};
struct BrainFloat {
  std::uint16_t bits;
};

template <class Visitor>
decltype(auto) visit_castable(DataType type, const Visitor& visitor) {
  if (type == DataType::kBool) return visitor(Truth{});
  if (type == DataType::kFloat16) return visitor(Half{});
  if (type == DataType::kBFloat16) return visitor(BrainFloat{});
  if (type == DataType::kComplex64) return visitor(std::complex<float>());
  return visit_type<float, double, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t,
                    std::int64_t>(type, visitor);
}

/// Every value passes through a double or an int64_t, which spares a loop for each pair of types.
double widen(std::floating_point auto x) { return x; }
double widen(Half x) { return float16_to_float(x.bits); }
double widen(BrainFloat x) { return bfloat16_to_float(x.bits); }
double widen(std::complex<float> x) { return x.real(); }
std::int64_t widen(std::integral auto x) { return x; }
std::int64_t widen(Truth x) { return x.byte != 0 ? 1 : 0; }

/// Integers wrap. A float is cut toward zero and saturates, and NaN gives 0.
template <class T, class Wide>
T narrow(Wide x) {
  if constexpr (std::is_same_v<T, Truth>) {
    return {static_cast<std::uint8_t>(x != 0)};
  } else if constexpr (std::is_same_v<T, Half>) {
    return {float_to_float16(static_cast<float>(x))};
  } else if constexpr (std::is_same_v<T, BrainFloat>) {
    return {float_to_bfloat16(static_cast<float>(x))};
  } else if constexpr (std::is_same_v<T, std::complex<float>>) {
    return {static_cast<float>(x), 0};
  } else if constexpr (std::is_integral_v<T> && std::is_floating_point_v<Wide>) {
    using Limits = std::numeric_limits<T>;
    if (x >= static_cast<Wide>(Limits::max())) return Limits::max();
    return std::isnan(x) ? 0 : static_cast<T>(std::max<Wide>(x, Limits::min()));
  } else {
    return static_cast<T>(x);
  }
}

template <class Wide>
using Load = void (*)(const void* input, std::int64_t start, std::int64_t count, Wide* values);

template <class Wide>
Kernel cast_through(const NodeView& node, Load<Wide> load) {
  using Store = void (*)(const Wide*, std::int64_t, std::int64_t, void*);
  const Store store = visit_castable(node.output().type, []<class T>(T) -> Store {
    return [](const Wide* values, std::int64_t start, std::int64_t count, void* output) {
      std::transform(values, values + count, static_cast<T*>(output) + start, [](Wide x) { return narrow<T>(x); });
    };
  });
  return [load, store, elements = node.output().elements()](const Operands& io) {
    constexpr std::int64_t kChunk = 256;
    std::array<Wide, kChunk> values;
    for (std::int64_t start = 0; start < elements; start += kChunk) {
      load(io.inputs[0], start, std::min(kChunk, elements - start), values.data());
      store(values.data(), start, std::min(kChunk, elements - start), io.outputs[0]);
    }
  };
}

Kernel cast(const NodeView& node) {
  if (node.input(0).type == node.output().type) return copy_input(node);
  return visit_castable(node.input(0).type, [&]<class T>(T) {
    using Wide = decltype(widen(T{}));
    return cast_through<Wide>(node, [](const void* input, std::int64_t start, std::int64_t count, Wide* values) {
      const T* first = static_cast<const T*>(input) + start;
      std::transform(first, first + count, values, [](T x) { return widen(x); });
    });
  });
}

Kernel cast_int4(const NodeView& node) {
  return cast_through<std::int64_t>(
      node, [](const void* input, std::int64_t start, std::int64_t count, std::int64_t* values) {
        for (std::int64_t index = start; index < start + count; ++index) {
          const int nibble = (static_cast<const std::uint8_t*>(input)[index / 2] >> (index % 2 * 4)) & 15;
          *values++ = (nibble ^ 8) - 8;
        }
      });
}

int cast_version(const NodeView& node) {
  for (const TypeVersion entry : {TypeVersion{bf16, 7}, {f16 | f64, 5}, {u16, 4}, {i8, 3}, {u32, 2}}) {
    if (entry.types.contains(node.input(0).type) || entry.types.contains(node.output().type)) return entry.version;
  }
  return 1;
}

/// The parts of a wider element lie along a last axis.
Shapes bitcast_shape(const ShapeContext& context) {
  Shape shape = context.shape(0);
  const auto from = static_cast<std::int32_t>(element_size(context.input(0).type));
  const auto to = static_cast<std::int32_t>(element_size(context.output().type));
  require(from > 0 && to > 0, "its types must have whole bytes");
  if (from > to) shape.push_back(from / to);
  if (from < to) {
    require(!shape.empty(), "cannot make a wider element of a scalar");
    unify_sizes(shape.back(), to / from, "the last size and the parts of an output element");
    shape.pop_back();
  }
  return {shape};
}

}  // namespace

[[gnu::cold]] std::vector<Operator> casting_operators() {
  return {
      {.code = Op::CAST,
       .options = {37, {{0, opt::cast_from}, {1, opt::cast_to}}, false, "in_data_type:type out_data_type:type"},
       .variants = {{{kCastable}, {kCastable}, 1, cast}, {{i4}, {f32}, 6, cast_int4}},
       .exact = kReadsAndWritesNumbers,
       .traits = kElementwise,
       .min_version = cast_version},
      {.code = Op::BITCAST,
       .options = {124},
       .shape = bitcast_shape,
       .variants = {{{kMovable}, {kMovable}, 1, copy_input}},
       .exact = kReadsAndWritesNumbers},
  };
}

}  // namespace hone
