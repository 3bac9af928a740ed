// Comparisons, MAXIMUM and MINIMUM, and logical and bitwise operators, with broadcasting.

#include <functional>

#include "ops/reference/elementwise.h"
#include "ops/schema/operator.h"
#include "ops/schema/versions.h"

namespace hone {
namespace {

using namespace types;

/// Dispatches on the type of input 0. `Function` takes floats and 64-bit integers alike.
template <class Function, class FloatResult>
Kernel on_numbers(const NodeView& node) {
  if (node.input(0).type == DataType::kFloat16) return via_float32(node);
  if (node.input(0).type == DataType::kFloat32) return map_pairs<float, FloatResult>(node, Function());
  return map_integer_pairs(node, Function());
}

template <class Function>
Kernel on_truths(const NodeView& node) {
  return map_integer_pairs(node,
                           [](std::int64_t left, std::int64_t right) { return Function()(left != 0, right != 0); });
}

/// Compares real values: those of INT16 exactly, and those of 8 bits rounded to 1/256, as LiteRT does.
Kernel compare_quantized(const NodeView& node, bool (*holds)(double, double)) {
  const auto real = [](const Tensor& input) {
    return [zero = input.zero_point(), scale = double{input.scale()}, multiplier = Multiplier::from(input.scale()),
            rounds = is_8_bit(input.type)](std::int64_t x) {
      return rounds ? multiplier.apply(wrap((x - zero) * 256)) : static_cast<double>(x - zero) * scale;
    };
  };
  return map_integer_pairs(
      node, [holds, first = real(node.input(0)), second = real(node.input(1))](std::int64_t left, std::int64_t right) {
        return holds(first(left), second(right));
      });
}

template <class Relation>
Kernel compare(const NodeView& node) {
  const Tensor& input = node.input(0);
  if (input.type == DataType::kBool) return on_truths<Relation>(node);
  if ((is_8_bit(input.type) || input.type == DataType::kInt16) && input.is_quantized()) {
    return compare_quantized(node, [](double left, double right) { return Relation()(left, right); });
  }
  return on_numbers<Relation, std::uint8_t>(node);
}

struct Larger {
  template <class T>
  T operator()(T left, T right) const {
    return left > right ? left : right;
  }
};

struct Smaller {
  template <class T>
  T operator()(T left, T right) const {
    return left < right ? left : right;
  }
};

Kernel exclusive_or(const NodeView& node) { return map_integer_pairs(node, std::bit_xor<>()); }

Kernel shift_right(const NodeView& node) {
  return map_integer_pairs(node, [most = bit_width(node.output().type) - 1](std::int64_t value, std::int64_t bits) {
    return value >> std::clamp<std::int64_t>(bits, 0, most);
  });
}

Operator declare_logic(Op code, int tag, std::initializer_list<TypeVersion> versions, TypeSet output,
                       PrepareKernel kernel, QuantizationRule rule = {}) {
  return {.code = code,
          .options = {tag},
          .inputs = {2},
          .shape = broadcast_shape,
          .variants = for_each_type(versions, {same}, {output}, kernel),
          .quantization = rule,
          .traits = kElementwise};
}

Operator declare_comparison(Op code, int tag, PrepareKernel kernel, int int16_version, TypeSet others = {}) {
  const int float16_version = code == Op::GREATER ? 3 : 1;
  return with(kJumps,
              declare_logic(code, tag,
                            {{f32 | u8 | i32 | i64 | others, 1}, {i8, 2}, {i16, int16_version}, {f16, float16_version}},
                            boolean, kernel));
}

Operator declare_extreme(Op code, PrepareKernel kernel) {
  Operator extreme = declare_logic(code, 39, {{f32 | f16 | u8 | i32 | i64, 1}, {i8, 2}, {i16, 4}}, same, kernel,
                                   {QuantizationRule::Kind::kPreserved});
  extreme.min_version = [](const NodeView& node) { return broadcasts_past_rank_4(node) ? 3 : 1; };
  return extreme;
}

constexpr TypeSet kBitwise = i8 | u8 | i16 | u16 | i32 | u32;

}  // namespace

[[gnu::cold]] std::vector<Operator> logic_operators() {
  return {
      with(kReadsNumbers, declare_comparison(Op::EQUAL, 53, compare<std::equal_to<>>, 5, boolean)),
      with(kReadsNumbers, declare_comparison(Op::NOT_EQUAL, 54, compare<std::not_equal_to<>>, 4, boolean)),
      declare_comparison(Op::LESS, 41, compare<std::less<>>, 3),
      declare_comparison(Op::LESS_EQUAL, 46, compare<std::less_equal<>>, 2),
      declare_comparison(Op::GREATER, 44, compare<std::greater<>>, 2),
      declare_comparison(Op::GREATER_EQUAL, 45, compare<std::greater_equal<>>, 3),
      declare_extreme(Op::MAXIMUM, on_numbers<Larger, float>),
      declare_extreme(Op::MINIMUM, on_numbers<Smaller, float>),
      declare_logic(Op::LOGICAL_AND, 62, {{boolean}}, same, on_truths<std::logical_and<>>),
      declare_logic(Op::LOGICAL_OR, 60, {{boolean}}, same, on_truths<std::logical_or<>>),
      declare_logic(Op::BITWISE_XOR, 125, {{kBitwise}}, same, exclusive_or),
      declare_logic(Op::RIGHT_SHIFT, 126, {{kBitwise}}, same, shift_right),
  };
}

}  // namespace hone
