// From 32-bit sums to bytes, with the bits of Multiplier::apply().
#pragma once

#include "backends/cpu/isa/vector.h"

namespace hone::cpu {

/// A multiplier for each lane. For mantissa M and a right shift s >= 1, the two roundings are one step:
///
///   (x * M + 2^30 + 2^(30 + s) - (x < 0 ? 2^31 : 0)) >> (31 + s)
///
/// Even and odd lanes are multiplied apart in 64 bits; their high words still lack a shift of s - 1. A lane with an
/// exponent e >= 0 rounds once: ((x << (e + 1)) * M + 2^31) >> 32, where the caller or kEnlarging does the shift.
template <class V, Rounding kRounding>
class LaneMultiplier {
 public:
  using I32 = typename V::I32;
  using U32 = typename V::U32;
  using U64 = typename V::U64;

  HONE_INLINE LaneMultiplier(I32 mantissas, I32 exponents)
      : even_(mantissas, exponents),
        odd_(odd_lanes(mantissas), odd_lanes(exponents)),
        right_shift_(greater(-1 - exponents, I32{})),
        left_shift_(lesser(greater(exponents + 1, I32{}), splat<I32>(kSaturatingBits + 1))),
        limit_(exponents < 0 ? splat<I32>(0x7FFFFFFF) : splat<I32>(1 << kSaturatingBits)) {}

  HONE_INLINE explicit LaneMultiplier(ScalarMultiplier scalar)
      : LaneMultiplier(splat<I32>(scalar.mantissa), splat<I32>(scalar.exponent)) {}

  HONE_INLINE I32 operator()(I32 x) const {
    if constexpr (kRounding == Rounding::kEnlarging)
      x = as<I32>(as<U32>(lesser(greater(x, ~limit_), limit_)) << as<U32>(left_shift_));
    return V::high_words(even_(x), odd_(odd_lanes(x))) >> right_shift_;
  }

 private:
  /// With a factor of 1/2 or more, a sum or a factor of this size is past the range of a byte.
  static constexpr int kSaturatingBits = 10;

  /// Works on the low word of each 64-bit lane.
  struct Half {
    HONE_INLINE Half(I32 mantissas, I32 exponents) : mantissa(mantissas), sign(as<U64>(exponents) & 0x80000000U) {
      const U64 shift = as<U64>(greater(-exponents, I32{})) & 0xFFFFFFFFU;
      rounding = (splat<U64>(std::uint64_t{1} << 30) << shift) + (1U << 30);
    }

    HONE_INLINE U64 operator()(I32 x) const {
      const U64 rounded = V::multiply_low_words(x, mantissa) + rounding;
      return kRounding == Rounding::kNonNegative ? rounded : rounded - (as<U64>(x) & sign);
    }

    I32 mantissa;
    U64 sign;  // 2^31 where there is a right shift.
    U64 rounding;
  };

  static HONE_INLINE I32 odd_lanes(I32 value) { return as<I32>(as<U64>(value) >> 32); }

  Half even_;
  Half odd_;
  I32 right_shift_;
  I32 left_shift_;
  I32 limit_;
};

/// round(x * factor), with halves away from zero.
template <class V>
class LaneFactor {
 public:
  using I32 = typename V::I32;
  using F64 = typename V::F64;

  HONE_INLINE explicit LaneFactor(const double* factors) { std::memcpy(&factors_, factors, sizeof(factors_)); }

  HONE_INLINE I32 operator()(I32 x) const {
    // Twice the product is truncated, which keeps the one bit that rounding needs. Floats bound it first, roughly.
    const F64 doubled = __builtin_convertvector(x, F64) * (factors_ + factors_);
    const auto rough = __builtin_convertvector(doubled, typename V::F32);
    I32 halves = __builtin_convertvector(doubled, I32);
    halves = rough > 2048.0F ? splat<I32>(2048) : halves;
    halves = rough < -2048.0F ? splat<I32>(-2048) : halves;
    return (halves + 1 + (halves >> 31)) >> 1;
  }

 private:
  F64 factors_;
};

/// One vector of channels down all lines, so that its constants stay in registers. Four lines make a vector of bytes.
template <class V, bool kFromFloats, class Scale>
static HONE_INLINE void requantize_column(const RequantizeCall& call, std::ptrdiff_t channel, int count,
                                          const Scale& scale) {
  using I32 = typename V::I32;
  const ByteFinish<V> finish(call.bytes);
  const I32 zero = splat<I32>(call.bytes.zero);
  const auto bias = kFromFloats ? load<typename V::U32>(call.bias + channel) : typename V::U32{};
  const std::byte* sums = call.sums.data + channel * 4;
  std::byte* output = call.output.data + channel;
  const auto next = [&]() HONE_LAMBDA {
    I32 sum = load<I32>(sums);
    sums += call.sums.stride;
    if constexpr (kFromFloats)
      sum = as<I32>(as<typename V::U32>(__builtin_convertvector(as<typename V::F32>(sum), I32)) + bias);
    return scale(sum) + zero;
  };
  const auto write = [&](typename V::I8 bytes, int lines) HONE_LAMBDA {
    typename V::QuarterI8 parts[4];
    store(parts, finish(bytes));
    HONE_UNROLL
    for (int line = 0; line < lines; ++line, output += call.output.stride) store_bytes(output, parts[line], count);
  };

  for (int left = call.extent.lines / 4; left > 0; --left) {
    const I32 a = next();
    const I32 b = next();
    const I32 c = next();
    write(V::narrow(a, b, c, next()), 4);
  }
  for (int left = call.extent.lines % 4; left > 0; --left) {
    const I32 a = next();
    write(V::narrow(a, a, a, a), 1);
  }
}

template <class V, bool kFromFloats, Rounding kRounding>
void requantize_as(const RequantizeCall& shared) {
  using I32 = typename V::I32;
  const RequantizeCall call = shared;
  for_each_vector<V::kLanes>(call.extent.width, [&](std::ptrdiff_t channel, int count) HONE_LAMBDA {
    if constexpr (kRounding == Rounding::kOnce) {
      requantize_column<V, kFromFloats>(call, channel, count, LaneFactor<V>(call.factors + channel));
    } else {
      const LaneMultiplier<V, kRounding> scale(load<I32>(call.mantissas + channel),
                                               load<I32>(call.exponents + channel));
      requantize_column<V, kFromFloats>(call, channel, count, scale);
    }
  });
}

template <class V, Rounding kRounding>
void requantize_with(const RequantizeCall& call) {
  return call.bias != nullptr ? requantize_as<V, true, kRounding>(call) : requantize_as<V, false, kRounding>(call);
}

template <class V>
void requantize(const RequantizeCall& call) {
  switch (call.rounding) {
    case Rounding::kNonNegative:
      return requantize_with<V, Rounding::kNonNegative>(call);
    case Rounding::kSigned:
      return requantize_with<V, Rounding::kSigned>(call);
    case Rounding::kEnlarging:
      return requantize_with<V, Rounding::kEnlarging>(call);
    case Rounding::kOnce:
      return requantize_as<V, false, Rounding::kOnce>(call);
  }
}

}  // namespace hone::cpu
