// From 32-bit sums to bytes, with the bits of Multiplier::apply().
#pragma once

#include "backends/cpu/ukernels/generic/lane_bits.h"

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

/// `sums` and `output` start at `channel` of `scales`.
template <class V>
__attribute__((noinline)) void requantize_exactly(const ChannelScales& scales, int channel, Source sums, Target output,
                                                  Extent extent) {
  using I32 = typename V::I32;
  const ByteFinish<V> finish(scales.bytes);
  for (std::ptrdiff_t start = 0; start < extent.width; start += V::kLanes) {
    const auto write_column = [&](const auto& scale) HONE_LAMBDA {
      for (int line = 0; line < extent.lines; ++line) {
        const I32 value = scale(load<I32>(sums.data + line * sums.stride + 4 * start)) + scales.bytes.zero;
        const auto bytes = finish(V::narrow(value, value, value, value));
        store_bytes(output.data + line * output.stride + start, load<typename V::QuarterI8>(&bytes),
                    extent.width - static_cast<int>(start));
      }
    };
    if (scales.rounding == Rounding::kOnce) {
      write_column(LaneFactor<V>(scales.factors + channel + start));
    } else {
      write_column(LaneMultiplier<V, Rounding::kEnlarging>(load<I32>(scales.mantissas + channel + start),
                                                           load<I32>(scales.exponents + channel + start)));
    }
  }
}

/// A quarter step above the estimate of a sum of 0. Near it, the drop changes no result.
template <class V>
static HONE_INLINE typename V::F32 negative_below(const Int8Output& bytes) {
  return splat<typename V::F32>(static_cast<float>(bytes.zero * (1 << 16) + (3 << 14)));
}

template <class V>
static HONE_INLINE typename V::F32 drop_below(typename V::F32 estimate, typename V::F32 bound, typename V::F32 drop) {
  using F32 = typename V::F32;
  if constexpr (V::kBytes == 64) return V::subtract_where_below(estimate, bound, drop);
  return estimate - as<F32>((estimate < bound) & as<typename V::I32>(drop));
}

/// The bytes of four estimates, in order.
template <class V>
static HONE_INLINE typename V::I8 whole_steps(const typename V::I32 (&fixed)[4]) {
  if constexpr (V::kBytes == 64) return V::narrow_high_words(fixed[0], fixed[1], fixed[2], fixed[3]);
  return V::narrow(fixed[0] >> 16, fixed[1] >> 16, fixed[2] >> 16, fixed[3] >> 16);
}

/// Stores each of the kLines equal parts of a vector as a line.
template <class V, int kLines>
static HONE_INLINE void store_parts(typename V::I8 bytes, Target output, Extent extent) {
  using Part [[gnu::vector_size(V::kBytes / kLines)]] = std::int8_t;
  Part parts[kLines];
  store(parts, bytes);
  HONE_UNROLL
  for (int line = 0; line < kLines; ++line) {
    if (line < extent.lines) store_bytes(output.data + line * output.stride, parts[line], extent.width);
  }
}

/// Requantises a block of channels by their Estimates, in half the operations of the exact way.
template <class V, bool kSigned>
class Estimator {
 public:
  using F32 = typename V::F32;
  using I32 = typename V::I32;
  static constexpr int kVectors = kByteBlock / V::kLanes;

  HONE_INLINE Estimator(const ChannelScales& scales, int channel)
      : finish_(scales.bytes), negative_below_(negative_below<V>(scales.bytes)) {
    HONE_UNROLL
    for (int vector = 0; vector < kVectors; ++vector, channel += V::kLanes) {
      slopes_[vector] = load<F32>(scales.estimates.slopes + channel);
      offsets_[vector] = load<F32>(scales.estimates.offsets + channel);
      doubts_[vector] = load<I32>(scales.estimates.doubts + channel);
      if constexpr (kSigned) drops_[vector] = load<F32>(scales.estimates.drops + channel);
    }
  }

  /// False if a byte may be off by one. An estimate that overflows is either in doubt or saturated, on any processor.
  template <int kLines>
  HONE_INLINE bool write(const F32 (&sums)[kLines][kVectors], Target output, Extent extent) const {
    using U16 = typename V::U16;
    constexpr int kLinesAtOnce = 4 / kVectors;
    U16 least[kVectors];
    HONE_UNROLL
    for (int first = 0; first < kLines; first += kLinesAtOnce) {
      I32 parts[4];
      HONE_UNROLL
      for (int part = 0; part < 4; ++part) {
        const int line = lesser(first + part / kVectors, kLines - 1);
        const int vector = part % kVectors;
        F32 estimate = V::multiply_add(sums[line][vector], slopes_[vector], offsets_[vector]);
        if constexpr (kSigned) estimate = drop_below<V>(estimate, negative_below_, drops_[vector]);
        parts[part] = __builtin_convertvector(estimate, I32);
        least[vector] = line == 0 ? as<U16>(parts[part]) : lesser(least[vector], as<U16>(parts[part]));
      }
      store_parts<V, kLinesAtOnce>(finish_(whole_steps<V>(parts)), {output.data + first * output.stride, output.stride},
                                   {lesser(kLines, extent.lines) - first, extent.width});
    }
    if constexpr (kVectors == 1) return !any_low_word_below<V>(least[0], doubts_[0]);
    I32 room = {};
    HONE_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) room |= (as<I32>(least[vector]) & 0xFFFF) - doubts_[vector];
    return !any_negative<V>(room);
  }

 private:
  ByteFinish<V> finish_;
  F32 negative_below_;
  F32 slopes_[kVectors];
  F32 offsets_[kVectors];
  I32 doubts_[kVectors];
  F32 drops_[kVectors];
};

/// One block of channels down the lines, kLines at a time, while none is in doubt. Returns how many lines are done. It
/// makes no call, which would cost the constants their registers.
template <class V, bool kSigned, int kLines, bool kIsWhole>
__attribute__((noinline)) int estimate_lines(const ChannelScales& scales, int channel, Source sums, Target output,
                                             Extent extent) {
  using F32 = typename V::F32;
  constexpr int kVectors = kByteBlock / V::kLanes;
  const Estimator<V, kSigned> estimator(scales, channel);
  const int count = kIsWhole ? kByteBlock : extent.width;
  int done = 0;
  for (; done + kLines <= extent.lines; done += kLines, output.data += kLines * output.stride) {
    F32 values[kLines][kVectors];
    HONE_UNROLL
    for (int line = 0; line < kLines; ++line, sums.data += sums.stride) {
      HONE_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) {
        const auto lanes =
            vector * V::kLanes < count ? load<typename V::I32>(sums.data + vector * V::kBytes) : typename V::I32{};
        values[line][vector] = __builtin_convertvector(lanes, F32);
      }
    }
    if (!estimator.write(values, output, {kLines, count})) break;
  }
  return done;
}

template <class V, bool kSigned>
void requantize_blocks(const RequantizeCall& call) {
  constexpr int kLines = V::kBytes == 16 ? 2 : 4;
  for (int channel = 0; channel < call.extent.width; channel += kByteBlock) {
    const int count = lesser(call.extent.width - channel, kByteBlock);
    Source sums{call.sums.data + std::ptrdiff_t{4} * channel, call.sums.stride};
    Target output{call.output.data + channel, call.output.stride};
    int left = call.extent.lines;
    const auto pass = [&](int lines) HONE_LAMBDA {
      sums.data += lines * sums.stride;
      output.data += lines * output.stride;
      left -= lines;
    };
    const auto run = [&](auto estimate, int lines) HONE_LAMBDA {
      while (left >= lines) {
        pass(estimate(call.scales, channel, sums, output, {left, count}));
        if (left < lines) break;
        requantize_exactly<V>(call.scales, channel, sums, output, {lines, count});
        pass(lines);
      }
    };
    run(count == kByteBlock ? estimate_lines<V, kSigned, kLines, true> : estimate_lines<V, kSigned, kLines, false>,
        kLines);
    run(estimate_lines<V, kSigned, 1, false>, 1);
  }
}

template <class V>
void add_to_lines(Source values, std::int32_t factor, Target sums, Extent extent) {
  using U32 = typename V::U32;
  for (int line = 0; line < extent.lines; ++line, values.data += values.stride, sums.data += sums.stride) {
    const auto addend = splat<U32>(load<std::uint32_t>(values.data) * static_cast<std::uint32_t>(factor));
    for (std::ptrdiff_t at = 0; at < std::ptrdiff_t{4} * extent.width; at += V::kBytes)
      store(sums.data + at, load<U32>(sums.data + at) + addend);
  }
}

template <class V>
void requantize(const RequantizeCall& call) {
  const Rounding rounding = call.scales.rounding;
  if (rounding == Rounding::kNonNegative || rounding == Rounding::kOnce) return requantize_blocks<V, false>(call);
  requantize_blocks<V, true>(call);
}

}  // namespace hone::cpu
