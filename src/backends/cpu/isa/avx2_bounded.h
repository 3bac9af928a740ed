// BoundedKernels on VPMADDUBSW, which multiplies twice as many bytes as VPMADDWD but saturates their sums in pairs.
//
// Per 64 products, int16 takes four multiplications and four additions, pairs take four and two, and quads three and
// two. A tile is 4 pixels by 2 vectors: 8 sums, 4 weights, 2 pixels and 2 products.
#pragma once

#include <immintrin.h>

#include <type_traits>

#include "backends/cpu/isa/vector.h"

namespace hone::cpu {

template <class V, bool kSigned>
struct Avx2Bounded {
  using I8 = typename V::I8;
  using I16 = typename V::I16;
  using I32 = typename V::I32;
  static constexpr int kMostRows = 4;
  static constexpr std::int16_t kBound = kSigned ? 128 : 256;

  struct Sizes {
    I16 pairs;
    /// In the first two of every four lanes.
    I16 quads;
  };

  static HONE_INLINE Sizes sizes_of(const void* block) {
    const auto sum = [](I8 bytes) HONE_LAMBDA {
      const auto pairs = as<I16>(_mm256_maddubs_epi16(V::raw(bytes), V::raw(splat<I8>(std::int8_t{1}))));
      return Sizes{pairs, pairs + as<I16>(as<typename V::U64>(pairs) >> 32)};
    };
    const I8 bytes = load<I8>(block);
    if constexpr (!kSigned) return sum(bytes);
    const Sizes positive = sum(greater(bytes, I8{}));
    const Sizes negative = sum(as<I8>(_mm256_abs_epi8(V::raw(lesser(bytes, I8{})))));
    return {greater(positive.pairs, negative.pairs), greater(positive.quads, negative.quads)};
  }

  static HONE_INLINE I32 add_pairs(I32 sum, I32 pixels, I32 weights, I16 ones) {
    I32 product;
    asm volatile("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
                 : "+x"(sum), "=&x"(product)
                 : "x"(kSigned ? weights : pixels), "x"(kSigned ? pixels : weights), "x"(ones));
    return sum;
  }

  /// The ones come from memory, since every register is taken.
  static HONE_INLINE I32 add_quads(I32 sum, const I32* pixels, I32 first, I32 second, const I16& ones) {
    I32 product;
    I32 other;
    asm volatile(
        "vpmaddubsw %5, %3, %1\n\tvpmaddubsw %6, %4, %2\n\tvpaddw %2, %1, %1\n\t"
        "vpmaddwd %7, %1, %1\n\tvpaddd %1, %0, %0"
        : "+x"(sum), "=&x"(product), "=x"(other)
        : "x"(kSigned ? first : pixels[0]), "x"(kSigned ? second : pixels[1]), "x"(kSigned ? pixels[0] : first),
          "x"(kSigned ? pixels[1] : second), "m"(ones));
    return sum;
  }

  template <bool kQuads, int kVectors, int kRows>
  __attribute__((noinline)) static void tiles(const GemmCall& call, const std::int32_t* pixel_starts, int first,
                                              int end, std::size_t prefetch_step) {
    if constexpr (kRows > 1) {
      if (end - first < kRows) return tiles<kQuads, kVectors, kRows - 1>(call, pixel_starts, first, end, prefetch_step);
    }
    static constexpr I16 kOnes = I16{} + 1;

    const std::byte* upcoming = call.upcoming;
    const std::ptrdiff_t run_bytes = std::ptrdiff_t{4} * call.run_groups;
    const std::ptrdiff_t stride = call.output.stride;
    std::byte* output = call.output.data + first * stride;
    for (int pixel = first; pixel < end; pixel += kRows) {
      I32 sums[kRows][kVectors];
      const std::byte* windows[kRows];
      HONE_UNROLL
      for (int row = 0; row < kRows; ++row) {
        windows[row] = call.pixels[pixel + row];
        HONE_UNROLL
        for (int vector = 0; vector < kVectors; ++vector) sums[row][vector] = load<I32>(call.starts + vector * 32);
      }
      if (pixel_starts != nullptr) {
        using U32 = typename V::U32;
        HONE_UNROLL
        for (int index = 0; index < kRows * kVectors; ++index) {
          I32& sum = sums[index / kVectors][index % kVectors];
          sum = as<I32>(as<U32>(sum) + as<U32>(splat<I32>(pixel_starts[pixel + index / kVectors])));
        }
      }
      const std::byte* weights = call.weights;
      int run = 0;
      do {
        std::ptrdiff_t offset = call.run_offsets[run];
        const std::ptrdiff_t run_end = offset + run_bytes;
        do {
          add_two_groups<kQuads>(sums, windows, offset, weights, kOnes);
          __builtin_prefetch(upcoming, 0, 2);
          upcoming += prefetch_step;
          weights += 64 * kVectors;
        } while ((offset += 8) != run_end);
      } while (++run < call.run_count);
      HONE_UNROLL
      for (int row = 0; row < kRows; ++row, output += stride) {
        HONE_UNROLL
        for (int vector = 0; vector < kVectors; ++vector) store(output + vector * 32, sums[row][vector]);
      }
    }
  }

  template <bool kQuads, int kRows, int kVectors>
  static HONE_INLINE void add_two_groups(I32 (&sums)[kRows][kVectors], const std::byte* const* windows,
                                         std::ptrdiff_t offset, const std::byte* rows, const I16& ones) {
    constexpr int kAtOnce = kQuads ? 2 : 1;
    HONE_UNROLL
    for (int group = 0; group < 2; group += kAtOnce) {
      I32 weights[kAtOnce * kVectors];
      HONE_UNROLL
      for (int index = 0; index < kAtOnce * kVectors; ++index)
        weights[index] = V::in_register(load<I32>(rows + (group * kVectors + index) * 32));
      HONE_UNROLL
      for (int row = 0; row < kRows; ++row) {
        I32 pixels[kAtOnce];
        HONE_UNROLL
        for (int index = 0; index < kAtOnce; ++index)
          pixels[index] = splat<I32>(load<std::int32_t>(windows[row] + offset + 4 * (group + index)));
        HONE_UNROLL
        for (int vector = 0; vector < kVectors; ++vector) {
          I32& sum = sums[row][vector];
          if constexpr (kQuads) {
            sum = add_quads(sum, pixels, weights[vector], weights[kVectors + vector], ones);
          } else {
            sum = add_pairs(sum, pixels[0], weights[vector], ones);
          }
        }
      }
    }
  }

  template <bool kQuads>
  static void gemm(const GemmCall& call, const std::int32_t* pixel_starts) {
    const auto run = call.channels > V::kLanes ? tiles<kQuads, 2, kMostRows> : tiles<kQuads, 1, kMostRows>;
    const int whole = call.pixel_count / kMostRows * kMostRows;
    const auto steps = static_cast<std::uint32_t>(whole / kMostRows * call.run_count * (call.run_groups / 2));
    if (whole > 0)
      run(call, pixel_starts, 0, whole, (static_cast<std::uint32_t>(call.upcoming_bytes) + steps - 1) / steps);
    if (whole < call.pixel_count) run(call, pixel_starts, whole, call.pixel_count, 0);
  }

  static Excess find_excess(const std::byte* bytes, int blocks, std::int32_t* found) {
    Excess excess{};
    for (int block = 0; block < blocks; ++block, bytes += kExcessBlockBytes) {
      const auto [pairs, quads] = sizes_of(bytes);
      // Packed, the low half of each 16 bytes tells of the pairs, and of the high half every other two of the quads.
      const auto above = static_cast<std::uint32_t>(
          _mm256_movemask_epi8(_mm256_packs_epi16(V::raw(pairs > kBound), V::raw(quads > kBound))));
      excess.pairs += __builtin_popcount(above & 0x00FF00FFU);
      excess.quads += __builtin_popcount(above & 0x33003300U);
      found[excess.blocks] = block;
      excess.blocks += static_cast<int>(above != 0);
    }
    return excess;
  }

  static std::uint32_t mark_excess(const std::uint8_t* block, bool of_quads) {
    const auto [pairs, quads] = sizes_of(block);
    return static_cast<std::uint32_t>(_mm256_movemask_epi8(V::raw((of_quads ? quads : pairs) > kBound)));
  }

  static void add_evictions(const GemmCall& call, const Eviction* evictions, int count) {
    const std::ptrdiff_t row_bytes = call.channels > V::kLanes ? 64 : 32;
    const std::byte* weights = call.weights;
    const Target output = call.output;
    for (const Eviction* next = evictions; next < evictions + count; ++next) {
      const I32 group = as<I32>(splat<typename V::U32>(next->group));
      const std::byte* row = weights + next->row * row_bytes;
      std::byte* sums = output.data + next->pixel * output.stride;
      store(sums, add_pairs(load<I32>(sums), group, load<I32>(row), I16{} + 1));
      if (row_bytes > 32) store(sums + 32, add_pairs(load<I32>(sums + 32), group, load<I32>(row + 32), I16{} + 1));
    }
  }

  static void widen_weights(const std::byte* bytes, int rows, int vectors, std::byte* int16s) {
    const std::ptrdiff_t row_bytes = std::ptrdiff_t{32} * vectors;
    // Each of two bytes of a lane goes to the top of an int16, from where a shift brings it down with any sign.
    using Wide = std::conditional_t<kSigned, typename V::U16, I16>;
    const I32 first_two = I32{0, 4, 8, 12, 0, 4, 8, 12} * 0x01010101 + 0x01010000;
    for (int row = 0; row < rows; ++row, int16s += row_bytes) {
      for (int vector = 0; vector < vectors; ++vector, bytes += 32, int16s += 32) {
        const auto lanes = load<__m256i>(bytes);
        store(int16s, as<Wide>(_mm256_shuffle_epi8(lanes, V::raw(first_two))) >> 8);
        store(int16s + row_bytes, as<Wide>(_mm256_shuffle_epi8(lanes, V::raw(first_two + 0x02020202))) >> 8);
      }
    }
  }

  static BoundedKernels table() {
    return {gemm<true>, gemm<false>, find_excess, mark_excess, add_evictions, widen_weights};
  }
};

}  // namespace hone::cpu
