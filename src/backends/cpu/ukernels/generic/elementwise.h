// Functions of one or two elements, over the lines of a MapCall.
#pragma once

#include <type_traits>

#include "backends/cpu/ukernels/generic/math.h"
#include "backends/cpu/ukernels/generic/requantize.h"
#include "backends/cpu/ukernels/generic/sine.h"
#include "backends/cpu/ukernels/generic/vector.h"

namespace hone::cpu {

/// Calls `body(left, right, output, count)` for each vector. A scalar on the right is first
/// repeated to a vector, which every call is then given.
template <class V, int kElementBytes, class Body>
static HONE_INLINE void map_lines(MapCall call, const Body& body) {
  using Element = std::conditional_t<kElementBytes == 1, std::int8_t, float>;
  using Repeated = std::conditional_t<kElementBytes == 1, typename V::I8, typename V::F32>;
  constexpr int kStep = V::kBytes / kElementBytes;
  std::byte repeated[V::kBytes];
  const std::ptrdiff_t right_step = call.right_is_scalar ? 0 : kElementBytes;

  for (int line = 0; line < call.extent.lines; ++line) {
    const std::byte* left = call.left.data + line * call.left.stride;
    const std::byte* right = call.right.data + line * call.right.stride;
    std::byte* output = call.output.data + line * call.output.stride;
    if (call.right_is_scalar) {
      store(repeated, splat<Repeated>(load<Element>(right)));
      right = repeated;
    }
    for_each_vector<kStep>(call.extent.width, [&](std::ptrdiff_t start, int count) HONE_LAMBDA {
      body(left + start * kElementBytes, right + start * right_step, output + start * kElementBytes, count);
    });
  }
}

template <class V, class Function>
static HONE_INLINE void map_float_pairs(const MapCall& call, FloatClamp bounds, const Function& function) {
  const Clamp<V> clamp(bounds);
  map_lines<V, 4>(call, [&](const std::byte* left, const std::byte* right, std::byte* output, int count) HONE_LAMBDA {
    store_floats<V>(output, clamp(function(load_floats<V>(left, count), load_floats<V>(right, count))), count);
  });
}

template <class V, class Function>
static HONE_INLINE void map_each_float(const MapCall& call, const Function& function) {
  map_lines<V, 4>(call, [&](const std::byte* left, const std::byte* /*right*/, std::byte* output, int count)
                            HONE_LAMBDA { store_floats<V>(output, function(load_floats<V>(left, count)), count); });
}

template <class V>
void map_floats(const MapCall& call, FloatFunction function, FloatClamp bounds) {
  using F32 = typename V::F32;
  switch (function) {
    case FloatFunction::kAdd:
      return map_float_pairs<V>(call, bounds, [](F32 a, F32 b) HONE_LAMBDA { return a + b; });
    case FloatFunction::kSubtract:
      return map_float_pairs<V>(call, bounds, [](F32 a, F32 b) HONE_LAMBDA { return a - b; });
    case FloatFunction::kSubtractFrom:
      return map_float_pairs<V>(call, bounds, [](F32 a, F32 b) HONE_LAMBDA { return b - a; });
    case FloatFunction::kMultiply:
      return map_float_pairs<V>(call, bounds, [](F32 a, F32 b) HONE_LAMBDA { return a * b; });
    case FloatFunction::kDivide:
      return map_float_pairs<V>(call, bounds, [](F32 a, F32 b) HONE_LAMBDA { return a / b; });
    case FloatFunction::kDivideInto:
      return map_float_pairs<V>(call, bounds, [](F32 a, F32 b) HONE_LAMBDA { return b / a; });
    case FloatFunction::kMaximum:
      return map_float_pairs<V>(call, bounds, [](F32 a, F32 b) HONE_LAMBDA { return V::max(a, b); });
    case FloatFunction::kMinimum:
      return map_float_pairs<V>(call, bounds, [](F32 a, F32 b) HONE_LAMBDA { return V::min(a, b); });
    case FloatFunction::kSquaredDifference:
      return map_float_pairs<V>(call, bounds, [](F32 a, F32 b) HONE_LAMBDA { return (a - b) * (a - b); });
    case FloatFunction::kParametricRelu:
      return map_float_pairs<V>(call, bounds, [](F32 a, F32 b) HONE_LAMBDA { return a < 0 ? a * b : a; });
    case FloatFunction::kNegate:
      return map_each_float<V>(call, [](F32 x) HONE_LAMBDA { return -x; });
    case FloatFunction::kAbsolute:
      return map_each_float<V>(call, [](F32 x) HONE_LAMBDA { return as<F32>(as<typename V::U32>(x) & 0x7FFFFFFFU); });
    case FloatFunction::kSquare:
      return map_each_float<V>(call, [](F32 x) HONE_LAMBDA { return x * x; });
    case FloatFunction::kTanh:
      return map_each_float<V>(call, [](F32 x) HONE_LAMBDA { return hyperbolic_tangent<V>(x); });
    case FloatFunction::kGelu:
      return map_each_float<V>(call, [](F32 x) HONE_LAMBDA { return gelu<V>(x); });
    case FloatFunction::kApproximateGelu:
      return map_each_float<V>(call, [](F32 x) HONE_LAMBDA { return approximate_gelu<V>(x); });
    case FloatFunction::kSine:
    case FloatFunction::kCosine:
      return map_each_float<V>(call, [&](F32 x) HONE_LAMBDA { return sine<V>(x, function == FloatFunction::kCosine); });
    case FloatFunction::kClamp:
      return map_each_float<V>(call, Clamp<V>(bounds));
    case FloatFunction::kHardSwish:
      return map_each_float<V>(call, [](F32 x) HONE_LAMBDA {
        return x * Clamp<V>({0, 1})(V::multiply_add(x, splat<F32>(1.0F / 6), splat<F32>(0.5F)));
      });
    case FloatFunction::kLogistic:
      return map_each_float<V>(call, [](F32 x) HONE_LAMBDA { return 1.0F / exp_of_minus<V>(x, 1); });
    case FloatFunction::kSwish:
      return map_each_float<V>(call, [](F32 x) HONE_LAMBDA { return x / exp_of_minus<V>(x, 1); });
  }
}

/// `combine` takes the two inputs less their zero points, and gives what the output's multiplier scales.
template <class V, Rounding kRounding, class Combine>
static HONE_INLINE void combine_bytes_with(const MapCall& call, const Int8Arithmetic constants,
                                           const Combine& combine) {
  using I32 = typename V::I32;
  const LaneMultiplier<V, kRounding> scale(constants.output_multiplier);
  const ByteFinish<V> finish(constants.output);
  map_lines<V, 1>(call, [&](const std::byte* left, const std::byte* right, std::byte* output, int count) HONE_LAMBDA {
    I32 parts[4] = {};
    _Pragma("GCC unroll 1") for (int part = 0; part < 4; ++part) {
      const int start = part * V::kLanes;
      if (start >= count) break;
      const I32 a = load_widened<V>(left + start, count - start, constants.left.flip) - constants.left.zero;
      const I32 b = load_widened<V>(right + start, count - start, constants.right.flip) - constants.right.zero;
      parts[part] = scale(combine(a, b)) + constants.output.zero;
    }
    store_bytes(output, finish(V::narrow(parts[0], parts[1], parts[2], parts[3])), count);
  });
}

/// Multiplier::apply(x << headroom) for an x of nine bits and an exponent of at most 0, which needs no 64-bit product:
/// the mantissa is split where the first rounding cuts it.
template <class V>
class Addend {
 public:
  using I32 = typename V::I32;

  HONE_INLINE Addend(ScalarMultiplier multiplier, int headroom_bits)
      : cut_(31 - headroom_bits),
        shift_(-multiplier.exponent),
        high_(splat<I32>(multiplier.mantissa >> cut_)),
        low_(splat<I32>(multiplier.mantissa & ((1 << cut_) - 1))),
        half_(splat<I32>(shift_ > 0 ? 1 << (shift_ - 1) : 0)),
        sign_(splat<I32>(shift_ > 0 ? -1 : 0)) {}

  HONE_INLINE I32 operator()(I32 x) const {
    const I32 product = x * high_ + ((x * low_ + (1 << (cut_ - 1))) >> cut_);
    return (product + half_ + ((product >> 31) & sign_)) >> shift_;
  }

 private:
  int cut_;
  int shift_;
  I32 high_;
  I32 low_;
  I32 half_;
  I32 sign_;
};

template <class V>
__attribute__((noinline)) void add_int8_exactly(const MapCall& call, const Int8Arithmetic& constants) {
  using I32 = typename V::I32;
  const Addend<V> left(constants.left_multiplier, constants.headroom_bits);
  const Addend<V> right(constants.right_multiplier, constants.headroom_bits);
  const int left_sign = constants.negates_left ? -1 : 1;
  const int right_sign = constants.negates_right ? -1 : 1;
  combine_bytes_with<V, Rounding::kEnlarging>(
      call, constants, [&](I32 a, I32 b) HONE_LAMBDA { return left(a) * left_sign + right(b) * right_sign; });
}

template <class V, bool kFlips>
void add_int8_by_estimate(const MapCall& call, const Int8Arithmetic& constants) {
  using I32 = typename V::I32;
  const SumEstimate plane = constants.estimate;
  const I32 shift = V::in_register(splat<I32>(plane.fraction_bits));
  const I32 fraction = splat<I32>((1 << plane.fraction_bits) - 1);
  const ByteFinish<V> finish(constants.output);
  map_lines<V, 1>(call, [&](const std::byte* left, const std::byte* right, std::byte* output, int count) HONE_LAMBDA {
    I32 parts[4] = {};
    I32 least = fraction;
    HONE_UNROLL
    for (int part = 0; part < 4; ++part) {
      const int start = part * V::kLanes;
      if (start >= count) break;
      const I32 fixed = load_widened<V>(left + start, count - start, kFlips ? -128 : 0) * plane.left +
                        load_widened<V>(right + start, count - start, kFlips ? -128 : 0) * plane.right + plane.offset;
      least = lesser(least, fixed & fraction);
      parts[part] = fixed >> shift;
    }
    if (any_negative<V>(least - plane.doubt)) [[unlikely]]
      return add_int8_exactly<V>({{left, 0}, {right, 0}, false, {output, 0}, {1, count}}, constants);
    store_bytes(output, finish(V::narrow(parts[0], parts[1], parts[2], parts[3])), count);
  });
}

template <class V>
void add_int8(const MapCall& call, const Int8Arithmetic& constants) {
  if (constants.estimate.fraction_bits == 0) return add_int8_exactly<V>(call, constants);
  if (constants.output.flip != 0) return add_int8_by_estimate<V, true>(call, constants);
  add_int8_by_estimate<V, false>(call, constants);
}

template <class V>
__attribute__((noinline)) void multiply_int8_exactly(const MapCall& call, const Int8Arithmetic& constants) {
  using I32 = typename V::I32;
  combine_bytes_with<V, Rounding::kEnlarging>(call, constants, [](I32 a, I32 b) HONE_LAMBDA { return a * b; });
}

template <class V>
__attribute__((noinline)) void prelu_int8_exactly(const MapCall& call, Int8Arithmetic constants) {
  using I32 = typename V::I32;
  const LaneMultiplier<V, Rounding::kEnlarging> above(constants.left_multiplier);
  const LaneMultiplier<V, Rounding::kEnlarging> below(constants.output_multiplier);
  constants.output_multiplier = {1 << 30, 1};  // Exactly 1.
  combine_bytes_with<V, Rounding::kEnlarging>(
      call, constants, [&](I32 a, I32 b) HONE_LAMBDA { return a < 0 ? below(a * b) : above(a); });
}

template <class V, bool kFlips, bool kLeaks>
void multiply_int8_by_estimate(const MapCall& call, const Int8Arithmetic& constants) {
  using F32 = typename V::F32;
  using U16 = typename V::U16;
  const Estimate line = constants.product_estimate;
  const Estimate alone = constants.left_estimate;
  const auto doubt = splat<typename V::I32>(kLeaks ? greater(line.doubt, alone.doubt) : line.doubt);
  const auto left_zero = static_cast<float>(constants.left.zero);
  const auto right_zero = static_cast<float>(constants.right.zero);
  const F32 bound = negative_below<V>(constants.output);
  const ByteFinish<V> finish(constants.output);
  map_lines<V, 1>(call, [&](const std::byte* left, const std::byte* right, std::byte* output, int count) HONE_LAMBDA {
    typename V::I32 parts[4] = {};
    U16 least = ~U16{};
    HONE_UNROLL
    for (int part = 0; part < 4; ++part) {
      const int start = part * V::kLanes;
      if (start >= count) break;
      const auto real = [&](const std::byte* from) HONE_LAMBDA {
        return __builtin_convertvector(load_widened<V>(from + start, count - start, kFlips ? -128 : 0), F32);
      };
      const F32 x = real(left) - left_zero;
      F32 estimate = V::multiply_add(x * (real(right) - right_zero), splat<F32>(line.slope), splat<F32>(line.offset));
      estimate = drop_below<V>(estimate, bound, splat<F32>(line.drop));
      if constexpr (kLeaks)
        estimate = x < 0 ? estimate : V::multiply_add(x, splat<F32>(alone.slope), splat<F32>(alone.offset));
      parts[part] = __builtin_convertvector(estimate, typename V::I32);
      least = lesser(least, as<U16>(parts[part]));
    }
    if (any_low_word_below<V>(least, doubt)) [[unlikely]] {
      const MapCall again{{left, 0}, {right, 0}, false, {output, 0}, {1, count}};
      return kLeaks ? prelu_int8_exactly<V>(again, constants) : multiply_int8_exactly<V>(again, constants);
    }
    store_bytes(output, finish(whole_steps<V>(parts)), count);
  });
}

template <class V, bool kLeaks>
void multiply_int8(const MapCall& call, const Int8Arithmetic& constants) {
  if (constants.output.flip != 0) return multiply_int8_by_estimate<V, true, kLeaks>(call, constants);
  multiply_int8_by_estimate<V, false, kLeaks>(call, constants);
}

/// A shuffle gives 0 for a negative index, so the rows up to an index's own XOR to its value. Both halves of the table
/// are looked up with the low seven bits, and the eighth chooses.
template <class V>
static HONE_INLINE typename V::I8 look_up_by_shuffles(const LookupTable& table, typename V::I8 bytes) {
  using I8 = typename V::I8;
  I8 index = bytes & 127;
  I8 lower{};
  I8 upper{};
  HONE_UNROLL
  for (int row = 0; row < 128; row += 16, index -= 16) {
    lower = V::in_register(lower ^ V::shuffle_row(&table.row_changes[row], index));
    upper = V::in_register(upper ^ V::shuffle_row(&table.row_changes[128 + row], index));
  }
  return bytes < 0 ? upper : lower;
}

template <class V>
void look_up_int8(const MapCall& call, const LookupTable& table) {
  map_lines<V, 1>(
      call, [&](const std::byte* left, const std::byte* /*right*/, std::byte* output, int count) HONE_LAMBDA {
        if constexpr (V::kHasShuffles) {
          store_bytes(output, look_up_by_shuffles<V>(table, load_bytes<typename V::I8>(left, count)), count);
        } else {
          for (int index = 0; index < count; ++index)
            output[index] = std::byte{table.values[static_cast<std::uint8_t>(left[index])]};
        }
      });
}

}  // namespace hone::cpu
