// From 32-bit sums to bytes on Arm, whose SQRDMULH and SRSHL are the two roundings of Multiplier::apply().
#pragma once

#include "backends/cpu/ukernels/arm/neon.h"
#include "backends/cpu/ukernels/generic/requantize.h"

namespace hone::cpu {

/// Two vectors of sums, which narrow to half a vector of bytes.
inline constexpr int kOctet = 8;

/// Requantises lines of eight channels, for any Rounding but kOnce.
template <class V>
class OctetScale {
 public:
  using I8 = typename V::I8;
  using I32 = typename V::I32;

  HONE_INLINE OctetScale(const ChannelScales& scales, int channel) : OctetScale(scales.rounding, scales.bytes) {
    HONE_UNROLL
    for (int half = 0; half < 2; ++half) {
      mantissas_[half] = vld1q_s32(scales.mantissas + channel + half * V::kLanes);
      exponents_[half] = vld1q_s32(scales.exponents + channel + half * V::kLanes);
    }
  }

  HONE_INLINE OctetScale(ScalarMultiplier multiplier, Int8Output bytes)
      : OctetScale(multiplier.exponent < 0 ? Rounding::kSigned : Rounding::kEnlarging, bytes) {
    mantissas_[0] = mantissas_[1] = splat<I32>(multiplier.mantissa);
    exponents_[0] = exponents_[1] = splat<I32>(multiplier.exponent);
  }

  /// Each vector of `bytes` takes two lines.
  template <int kLines>
  HONE_INLINE void operator()(I32 (&sums)[kLines][2], I8 (&bytes)[kLines / 2]) const {
    const auto each = [&](const auto& step) HONE_LAMBDA {
      HONE_UNROLL
      for (int index = 0; index < 2 * kLines; ++index) {
        I32& sum = sums[index / 2][index % 2];
        sum = step(sum, mantissas_[index % 2], exponents_[index % 2]);
      }
    };
    // SRSHL rounds halves up; a negative product less one has them rounded away from zero.
    if (rounding_ == Rounding::kEnlarging) [[unlikely]] {
      each([](I32 sum, I32 mantissa, I32 exponent) HONE_LAMBDA {
        exponent = V::in_register(exponent);  // Or what is derived from it would keep registers from the usual case.
        const I32 product = vqrdmulhq_s32(vqshlq_s32(sum, greater(exponent, I32{})), mantissa);
        return vrshlq_s32(vsraq_n_s32(product, product & exponent, 31), lesser(exponent, I32{}));
      });
    } else {
      each([](I32 sum, I32 mantissa, I32 /*exponent*/) HONE_LAMBDA { return vqrdmulhq_s32(sum, mantissa); });
      if (rounding_ == Rounding::kSigned)
        each([](I32 sum, I32 /*mantissa*/, I32 /*exponent*/) HONE_LAMBDA { return vsraq_n_s32(sum, sum, 31); });
      each([](I32 sum, I32 /*mantissa*/, I32 exponent) HONE_LAMBDA { return vrshlq_s32(sum, exponent); });
    }
    const auto shifted = [&](int line) HONE_LAMBDA {
      return vqaddq_s16(V::narrow_to_int16(sums[line][0], sums[line][1]), zero_);
    };
    HONE_UNROLL
    for (int pair = 0; pair < kLines / 2; ++pair)
      bytes[pair] = finish_(as<I8>(vqmovn_high_s16(vqmovn_s16(shifted(2 * pair)), shifted(2 * pair + 1))));
  }

  /// Writes the first `extent.lines` lines, which are at least one.
  template <int kLines>
  HONE_INLINE void write(I32 (&sums)[kLines][2], Target output, Extent extent) const {
    I8 bytes[kLines / 2];
    (*this)(sums, bytes);
    HONE_UNROLL
    for (int line = 0; line < kLines; ++line, output.data += output.stride) {
      if (line > 0 && line >= extent.lines) break;
      store_bytes(output.data, as<typename V::U64>(bytes[line / 2])[line % 2], extent.width);
    }
  }

 private:
  HONE_INLINE OctetScale(Rounding rounding, Int8Output bytes)
      : rounding_(rounding), zero_(vdupq_n_s16(static_cast<std::int16_t>(bytes.zero))), finish_(bytes) {}

  Rounding rounding_;
  int16x8_t zero_;
  ByteFinish<V> finish_;
  I32 mantissas_[2];
  I32 exponents_[2];
};

template <class V>
void requantize_octets(const RequantizeCall& shared) {
  using I32 = typename V::I32;
  constexpr int kLines = 4;
  if (shared.scales.rounding == Rounding::kOnce) return requantize_blocks<V, false>(shared);
  const RequantizeCall call = shared;
  for_each_vector<kOctet>(call.extent.width, [&](std::ptrdiff_t channel, int count) HONE_LAMBDA {
    const OctetScale<V> scale(call.scales, static_cast<int>(channel));
    const std::byte* from = call.sums.data + 4 * channel;
    Target output{call.output.data + channel, call.output.stride};
    for_each_vector<kLines>(call.extent.lines, [&](std::ptrdiff_t /*first*/, int lines) HONE_LAMBDA {
      I32 sums[kLines][2] = {};
      HONE_UNROLL
      for (int line = 0; line < kLines; ++line, from += call.sums.stride) {
        if (line >= lines) break;
        sums[line][0] = vld1q_s32(reinterpret_cast<const std::int32_t*>(from));
        if (count > V::kLanes) sums[line][1] = vld1q_s32(reinterpret_cast<const std::int32_t*>(from) + V::kLanes);
      }
      scale.write(sums, output, {lines, count});
      output.data += kLines * output.stride;
    });
  });
}

}  // namespace hone::cpu
