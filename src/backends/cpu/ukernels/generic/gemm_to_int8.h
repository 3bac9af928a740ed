// The product of bytes with its tiles requantised from their registers, four vectors at a time. Only vectors whose
// estimate is in doubt go through memory, to be done exactly after their tile.
#pragma once

#include "backends/cpu/ukernels/generic/gemm.h"
#include "backends/cpu/ukernels/generic/lanes.h"
#include "backends/cpu/ukernels/generic/requantize.h"

namespace hone::cpu {

template <class V, int kRows, int kVectors>
struct RequantizedSums : TileSums<V, typename V::I32, kRows, kVectors> {
  using F32 = typename V::F32;
  using I32 = typename V::I32;
  using U16 = typename V::U16;
  static constexpr int kRowsAtOnce = 4 / kVectors;

  HONE_INLINE void add_pixel_starts(const GemmCall& call, std::ptrdiff_t first) {
    using U32 = typename V::U32;
    if (call.pixel_starts == nullptr) [[likely]]
      return;
    for_each_constant<kRows>([&]<int kRow>() HONE_LAMBDA {
      const auto start = as<U32>(splat<I32>(call.pixel_starts[first + kRow]));
      for_each_constant<kVectors>([&]<int kVector>() HONE_LAMBDA {
        this->at[kRow][kVector] = as<I32>(as<U32>(this->at[kRow][kVector]) + start);
      });
    });
  }

  HONE_INLINE void write(const GemmCall& call, std::byte* line) {
    const ChannelScales& scales = *call.scales;
    const Estimates estimates = scales.estimates;
    const std::ptrdiff_t stride = call.output.stride;
    const int channels = call.channels;
    const bool is_signed = scales.rounding == Rounding::kSigned || scales.rounding == Rounding::kEnlarging;
    const ByteFinish<V> finish(scales.bytes);
    I32 doubts = load<I32>(estimates.doubts);
    HONE_UNROLL
    for (int vector = 1; vector < kVectors; ++vector)
      doubts = greater(doubts, load<I32>(estimates.doubts + vector * V::kLanes));

    I32 kept[kRows][kVectors];
    unsigned doubtful = 0;
    for_each_constant<(kRows + kRowsAtOnce - 1) / kRowsAtOnce>([&]<int kGroup>() HONE_LAMBDA {
      constexpr int kFirst = kGroup * kRowsAtOnce;
      constexpr int kLines = kRows - kFirst < kRowsAtOnce ? kRows - kFirst : kRowsAtOnce;
      constexpr int kParts = kLines * kVectors;
      const auto of_part = [](const float* list, int part)
                               HONE_LAMBDA { return load<F32>(list + part % kVectors * V::kLanes); };
      F32 reals[kParts];
      HONE_UNROLL
      for (int part = 0; part < kParts; ++part) {
        const F32 sum = __builtin_convertvector(this->at[kFirst + part / kVectors][part % kVectors], F32);
        reals[part] = V::multiply_add(sum, of_part(estimates.slopes, part), of_part(estimates.offsets, part));
      }
      if (is_signed) {
        HONE_UNROLL
        for (int part = 0; part < kParts; ++part)
          reals[part] = drop_below<V>(reals[part], negative_below<V>(scales.bytes), of_part(estimates.drops, part));
      }
      I32 fixed[4];
      U16 least;
      HONE_UNROLL
      for (int part = 0; part < 4; ++part) {
        fixed[part] = part < kParts ? __builtin_convertvector(reals[part], I32) : fixed[0];
        if (part < kParts) least = part == 0 ? as<U16>(fixed[0]) : lesser(least, as<U16>(fixed[part]));
      }
      store_parts<V, kRowsAtOnce>(finish(whole_steps<V>(fixed)), {line + kFirst * stride, stride}, {kLines, channels});
      if (any_low_word_below<V>(least, doubts)) [[unlikely]] {
        doubtful |= ((1U << kLines) - 1) << kFirst;
        for_each_constant<kLines>([&]<int kLine>() HONE_LAMBDA {
          this->template write_vectors<kFirst + kLine, kVectors>(reinterpret_cast<std::byte*>(kept[kFirst + kLine]));
        });
      }
    });
    for (; doubtful != 0; doubtful &= doubtful - 1) [[unlikely]] {
        const int row = __builtin_ctz(doubtful);
        requantize_exactly<V>(scales, 0, {reinterpret_cast<const std::byte*>(kept[row]), 0}, {line + row * stride, 0},
                              {1, channels});
      }
  }
};

template <class V>
struct RequantizedProduct : ByteProduct<V> {
  template <class Vector, int kRows, int kVectors>
  using Sums = RequantizedSums<V, kRows, kVectors>;
};

/// Each pixel of a tile is summed in a vector of its own. Folding pairs of those leaves one lane for each.
template <class V>
void sum_windows(const GemmCall& call, int run_bytes, std::int32_t factor, std::int32_t* sums) {
  using I32 = typename V::I32;
  using U32 = typename V::U32;
  const I32 ones = splat<I32>(0x01010101);
  for (int first = 0; first < call.pixel_count; first += V::kLanes) {
    const int count = lesser(call.pixel_count - first, V::kLanes);
    I32 lanes[V::kLanes] = {};
    for (int run = 0; run < call.run_count; ++run) {
      for (int at = 0; at < run_bytes; at += V::kBytes) {
        HONE_UNROLL
        for (int pixel = 0; pixel < V::kLanes; ++pixel) {
          const std::byte* from = call.pixels[first + lesser(pixel, count - 1)] + call.run_offsets[run] + at;
          lanes[pixel] = V::dot_int8(lanes[pixel], as<I32>(load_bytes<typename V::I8>(from, run_bytes - at)), ones);
        }
      }
    }
    HONE_UNROLL
    for (int half = V::kLanes / 2; half > 0; half /= 2) {
      HONE_UNROLL
      for (int pixel = 0; pixel < half; ++pixel) {
        lanes[pixel] = as<I32>(as<U32>(interleave_lanes<0>(lanes[pixel], lanes[pixel + half])) +
                               as<U32>(interleave_lanes<V::kLanes / 2>(lanes[pixel], lanes[pixel + half])));
      }
    }
    store_floats<V>(sums + first, as<typename V::F32>(as<U32>(lanes[0]) * static_cast<std::uint32_t>(factor)), count);
  }
}

}  // namespace hone::cpu
