// The product of int16 by Winograd's identity, which is exact in integers: (a + w') (a' + w) is a w + a' w', plus a a'
// and w w', which belong to the pixel and to the channel. Each turn pairs a group from the first third of the run with
// one from the second, and multiplies one of the last plainly. A tile of 4 x 4 has 16 sums, 12 weights, 2 values and 2
// sums of those.
#pragma once

#include "backends/cpu/ukernels/generic/float_tile.h"
#include "backends/cpu/ukernels/generic/lanes.h"

namespace hone::cpu {

template <class V>
struct PairedInt16Product {
  using I32 = typename V::I32;
  using U32 = typename V::U32;
  static constexpr int kRows = 4;
  static constexpr int kLeastGroups = 24;

  static HONE_INLINE U32 pairs_of(const std::byte* pixel, int third) {
    I32 pairs{};
    for_each_vector<V::kLanes>(third, [&](std::ptrdiff_t at, int count) HONE_LAMBDA {
      pairs = V::dot_int16(pairs, as<I32>(load_floats<V>(pixel + 4 * at, count)),
                           as<I32>(load_floats<V>(pixel + 4 * (third + at), count)));
    });
    return sum_of_lanes(as<U32>(pairs));
  }

  template <int kVectors>
  static HONE_INLINE void add_run(I32 (&sums)[kRows][kVectors], const std::byte* const (&pixels)[kRows],
                                  const std::byte* panel, std::ptrdiff_t third, int rest) {
    constexpr std::ptrdiff_t kRowBytes = kVectors * V::kBytes;
    const auto value = [&](std::size_t row, std::ptrdiff_t group) HONE_LAMBDA {
      return V::in_register(splat<I32>(load<std::int32_t>(pixels[row] + 4 * group)));
    };
    const auto add_plainly = [&](std::size_t row, std::ptrdiff_t group, const I32* weights) HONE_LAMBDA {
      const I32 plain = value(row, group);
      HONE_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) V::add_int16_product(sums[row][vector], plain, weights[vector]);
    };
    std::ptrdiff_t group = 0;
    do {
      I32 weights[3][kVectors];
      for_each_sum(weights, [&](I32& weight, auto part, auto vector) HONE_LAMBDA {
        weight = V::in_register(load<I32>(panel + (part * third + group) * kRowBytes + vector * V::kBytes));
      });
      HONE_UNROLL
      for (std::size_t row = 0; row < kRows; ++row) {
        add_plainly(row, 2 * third + group, weights[2]);
        const I32 first = value(row, group);
        const I32 second = value(row, third + group);
        HONE_UNROLL
        for (int vector = 0; vector < kVectors; ++vector)
          V::add_int16_pair(sums[row][vector], first, weights[1][vector], second, weights[0][vector]);
      }
    } while (++group != third);
    for (group = 3 * third; group != 3 * third + rest; ++group) {
      I32 weights[kVectors];
      HONE_UNROLL
      for (int vector = 0; vector < kVectors; ++vector)
        weights[vector] = load<I32>(panel + group * kRowBytes + vector * V::kBytes);
      HONE_UNROLL
      for (std::size_t row = 0; row < kRows; ++row) add_plainly(row, group, weights);
    }
  }

  template <int kVectors>
  static void tiles(const GemmCall& call, int rows) {
    const int third = call.run_groups / 3;
    const auto* panel = call.weights;
    U32 starts[kVectors];
    I32 pairs[kVectors] = {};
    for (std::ptrdiff_t at = 0; at < std::ptrdiff_t{third} * kVectors; at += kVectors) {
      HONE_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) {
        pairs[vector] = V::dot_int16(pairs[vector], load<I32>(panel + (at + vector) * V::kBytes),
                                     load<I32>(panel + (at + third * kVectors + vector) * V::kBytes));
      }
    }
    HONE_UNROLL
    for (int vector = 0; vector < kVectors; ++vector)
      starts[vector] = load<U32>(call.starts + vector * V::kBytes) - as<U32>(pairs[vector]);

    for (int first = 0; first < rows; first += kRows) {
      // Or the starts would be kept through the loop in vector registers.
      asm volatile("" : : "r"(starts) : "memory");
      const std::byte* pixels[kRows];
      I32 sums[kRows][kVectors];
      HONE_UNROLL
      for (int row = 0; row < kRows; ++row) pixels[row] = call.pixels[first + row] + call.run_offsets[0];
      for_each_sum(sums, [&](I32& sum, auto /*row*/, auto vector) HONE_LAMBDA { sum = as<I32>(starts[vector]); });
      add_run(sums, pixels, panel, third, call.run_groups % 3);
      const Target output{call.output.data + first * call.output.stride, call.output.stride};
      HONE_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const U32 own = pairs_of(pixels[row], third);
        HONE_UNROLL
        for (int vector = 0; vector < kVectors; ++vector)
          store(output.data + row * output.stride + vector * V::kBytes, as<U32>(sums[row][vector]) - own);
      }
    }
  }

  static int multiply(const GemmCall& call) {
    if (call.run_groups < kLeastGroups || call.pixel_count < 3 * kRows || call.channels <= 2 * V::kLanes) return 0;
    // One row alone would have too few sums to hide their latency.
    const int rows = call.pixel_count - (call.pixel_count % kRows == 1 ? kRows + 1 : call.pixel_count % kRows);
    call.channels > 3 * V::kLanes ? tiles<4>(call, rows) : tiles<3>(call, rows);
    return rows;
  }
};

}  // namespace hone::cpu
