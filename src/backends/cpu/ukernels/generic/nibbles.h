// INT4 weights, which stay packed in words of eight; row_kernels.h gives the layout. A word opens into the 4-byte
// groups that the products take.
#pragma once

#include "backends/cpu/ukernels/generic/dynamic_range.h"

namespace hone::cpu {

template <class V>
struct NibblesAsInt16 {
  using I32 = typename V::I32;
  static constexpr int kGroups = 4;
  static constexpr float kScale = 1;

  static HONE_INLINE I32 exact_group(I32 word, int group) {
    return as<I32>(as<typename V::I16>(as<typename V::U32>(word) << (12 - 4 * group)) >> 12);
  }
  static HONE_INLINE I32 add(I32 sum, I32 steps, I32 word, int group) {
    return V::dot_int16(sum, steps, exact_group(word, group));
  }
};

template <class V>
struct NibblesAsBytes {
  using I32 = typename V::I32;
  using U32 = typename V::U32;
  static constexpr int kGroups = 2;
  /// add() leaves each nibble in the upper half of its byte.
  static constexpr float kScale = 1.0F / 16;

  static HONE_INLINE I32 exact_group(I32 word, int group) {
    const auto nibbles = as<typename V::I8>(((as<U32>(word) >> (4 * group)) & 0x0F0F0F0FU) ^ 0x08080808U);
    return as<I32>(nibbles - splat<typename V::I8>(std::int8_t{8}));
  }
  static HONE_INLINE I32 add(I32 sum, I32 steps, I32 word, int group) {
    return V::dot_int8(sum, steps, as<I32>((as<U32>(word) << (4 - 4 * group)) & 0xF0F0F0F0U));
  }
};

template <class V, class Nibbles, int kVectors = V::kPanelVectors>
void multiply_nibbles(const NibbleCall& call) {
  using F32 = typename V::F32;
  using I32 = typename V::I32;
  if constexpr (kVectors > 1) {
    if (call.end.extent.width <= (kVectors - 1) * V::kLanes) return multiply_nibbles<V, Nibbles, kVectors - 1>(call);
  }
  F32 totals[kVectors] = {};
  const std::byte* words = call.words;
  const float* scales = call.end.channel_scales;
  for (int run = 0; run < call.run_count; ++run) {
    const std::byte* steps = call.steps + call.run_offsets[run];
    // Two sums for each vector hide the latency of an accumulating product.
    I32 sums[kVectors][2] = {};
    for (int row = 0; row < call.run_words; ++row, steps += 4 * Nibbles::kGroups, words += kVectors * V::kBytes) {
      HONE_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) {
        const I32 word = load<I32>(words + vector * V::kBytes);
        HONE_UNROLL
        for (int group = 0; group < Nibbles::kGroups; ++group) {
          I32& sum = sums[vector][group % 2];
          sum = Nibbles::add(sum, splat<I32>(load<std::int32_t>(steps + 4 * group)), word, group);
        }
      }
    }
    HONE_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      totals[vector] = V::multiply_add(__builtin_convertvector(sums[vector][0] + sums[vector][1], F32),
                                       load<F32>(scales + vector * V::kLanes), totals[vector]);
    }
  }
  HONE_UNROLL
  for (int vector = 0; vector < kVectors; ++vector) {
    finish_total<V>(call.end, totals[vector] * Nibbles::kScale, 0, vector * V::kLanes,
                    call.end.extent.width - vector * V::kLanes);
  }
}

template <class V, class Nibbles>
void widen_nibbles(const std::byte* words, int rows, int vectors, int together, std::byte* to) {
  using I32 = typename V::I32;
  const std::ptrdiff_t row_bytes = std::ptrdiff_t{vectors} * V::kBytes;
  for (int row = 0; row < rows; ++row, to += Nibbles::kGroups * row_bytes) {
    for (std::ptrdiff_t at = 0; at < row_bytes; at += V::kBytes, words += V::kBytes) {
      const I32 word = load<I32>(words);
      HONE_UNROLL
      for (int group = 0; group < Nibbles::kGroups; group += 2) {
        const I32 first = Nibbles::exact_group(word, group);
        const I32 second = Nibbles::exact_group(word, group + 1);
        std::byte* pair = to + group * row_bytes;
        if (together == 1) {
          store(pair + at, first);
          store(pair + row_bytes + at, second);
        } else {
          store(pair + 2 * at, interleave_lanes<0>(first, second));
          store(pair + 2 * at + V::kBytes, interleave_lanes<V::kLanes / 2>(first, second));
        }
      }
    }
  }
}

}  // namespace hone::cpu
