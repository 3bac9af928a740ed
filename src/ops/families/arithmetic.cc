// ADD, SUB and MUL, with broadcasting.

#include <functional>
#include <limits>

#include "ops/elementwise.h"
#include "ops/operator.h"
#include "ops/option_keys.h"

namespace hone {
namespace {

using namespace types;

constexpr OptionKey<bool> kPowerOfTwoInt16{"pot_scale_int16", true};

template <class Operation>
Kernel float_arithmetic(const NodeView& node) {
  return map_pairs<float>(node, [bounds = float_bounds(node.option(opt::activation))](float left, float right) {
    return bounds.clamp(Operation()(left, right));
  });
}

/// Plain integers, which wrap on overflow.
template <class Operation, class T>
Kernel integer_arithmetic(const NodeView& node) {
  const Bounds<float> real = float_bounds(node.option(opt::activation));
  const Bounds<T> bounds{real.low < -1 ? std::numeric_limits<T>::min() : static_cast<T>(real.low),
                         real.high > 6 ? std::numeric_limits<T>::max() : static_cast<T>(real.high)};
  return map_pairs<T>(node, [bounds](T left, T right) {
    using Bits = std::make_unsigned_t<T>;
    return bounds.clamp(static_cast<T>(Operation()(static_cast<Bits>(left), static_cast<Bits>(right))));
  });
}

template <class Quantized, class T>
Kernel quantized_arithmetic(const NodeView& node) {
  return map_pairs<T>(node, Quantized(node));
}

template <class Operation, class Quantized>
Operator declare(Op code, OptionTable options, int int64_version) {
  return {.code = code,
          .options = std::move(options),
          .inputs = {2},
          .shape = broadcast_shape,
          .variants = {{{f32}, {f32}, 1, float_arithmetic<Operation>},
                       {{i32}, {i32}, 1, integer_arithmetic<Operation, std::int32_t>},
                       {{i64}, {i64}, int64_version, integer_arithmetic<Operation, std::int64_t>},
                       {{u8}, {u8}, 1, quantized_arithmetic<Quantized, std::uint8_t>},
                       {{i8}, {i8}, 2, quantized_arithmetic<Quantized, std::int8_t>}},
          .quantization = {QuantizationRule::Kind::kFree},
          .is_elementwise = true};
}

}  // namespace

std::vector<Operator> arithmetic_operators() {
  return {
      declare<std::plus<>, QuantizedSum>(Op::ADD, {11, {{0, opt::activation}, {1, kPowerOfTwoInt16}}}, 4),
      declare<std::minus<>, QuantizedSum>(Op::SUB, {28, {{0, opt::activation}, {1, kPowerOfTwoInt16}}}, 4),
      declare<std::multiplies<>, QuantizedProduct>(Op::MUL, {21, {{0, opt::activation}}}, 5),
  };
}

}  // namespace hone
