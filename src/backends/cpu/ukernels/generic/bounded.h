// BoundedKernels on VPMADDUBSW, which multiplies twice as many bytes as VPMADDWD but saturates their sums in pairs.
//
// For two groups, int16 takes four multiplications and four additions, pairs take four and two, and quads three and
// two. Besides its sums, a tile has in registers two rows of weights, two pixels and two products.
#pragma once

#include <type_traits>

#include "backends/cpu/ukernels/generic/transpose.h"

namespace hone::cpu {

template <class V, bool kSigned>
struct BoundedProduct {
  using I8 = typename V::I8;
  using U8 = typename V::U8;
  using I16 = typename V::I16;
  using I32 = typename V::I32;
  static constexpr std::int16_t kBound = kSigned ? 128 : 256;

  struct Sizes {
    I16 pairs;
    /// In the first two of every four lanes.
    I16 quads;
  };

  static HONE_INLINE Sizes sizes_of(const void* block) {
    const auto sum = [](I8 bytes) HONE_LAMBDA {
      const auto pairs = V::multiply_pairs(bytes, splat<I8>(std::int8_t{1}));
      return Sizes{pairs, pairs + as<I16>(as<typename V::U64>(pairs) >> 32)};
    };
    const I8 bytes = load<I8>(block);
    if constexpr (!kSigned) return sum(bytes);
    const Sizes positive = sum(greater(bytes, I8{}));
    const Sizes negative = sum(as<I8>(U8{} - as<U8>(lesser(bytes, I8{}))));
    return {greater(positive.pairs, negative.pairs), greater(positive.quads, negative.quads)};
  }

  /// A bit at the first byte of each lane that is above the bound.
  static HONE_INLINE std::uint64_t above_bound(I16 sizes) {
    return V::sign_bits(as<I8>(kBound - sizes)) >> 1 & 0x5555555555555555U;
  }

  static HONE_INLINE I32 add_pairs(I32 sum, I32 pixels, I32 weights, I16 ones) {
    return kSigned ? V::dot_pairs(sum, weights, pixels, ones) : V::dot_pairs(sum, pixels, weights, ones);
  }

  static HONE_INLINE I32 add_quads(I32 sum, const I32* pixels, I32 first, I32 second, const I16& ones) {
    return kSigned ? V::dot_quads(sum, first, pixels[0], second, pixels[1], ones)
                   : V::dot_quads(sum, pixels[0], first, pixels[1], second, ones);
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
        for (int vector = 0; vector < kVectors; ++vector)
          sums[row][vector] = load<I32>(call.starts + vector * V::kBytes);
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
          weights += 2 * V::kBytes * kVectors;
        } while ((offset += 8) != run_end);
      } while (++run < call.run_count);
      HONE_UNROLL
      for (int row = 0; row < kRows; ++row, output += stride) {
        HONE_UNROLL
        for (int vector = 0; vector < kVectors; ++vector) store(output + vector * V::kBytes, sums[row][vector]);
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
        weights[index] = V::in_register(load<I32>(rows + (group * kVectors + index) * V::kBytes));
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

  template <bool kQuads, int kVectors = V::kPanelVectors>
  static void gemm(const GemmCall& call, const std::int32_t* pixel_starts) {
    if constexpr (kVectors > 1) {
      if (call.channels <= (kVectors - 1) * V::kLanes) return gemm<kQuads, kVectors - 1>(call, pixel_starts);
    }
    constexpr int kRows = 4;
    const auto run = tiles<kQuads, kVectors, kRows>;
    const int whole = call.pixel_count / kRows * kRows;
    const auto steps = static_cast<std::uint32_t>(whole / kRows * call.run_count * (call.run_groups / 2));
    if (whole > 0)
      run(call, pixel_starts, 0, whole, (static_cast<std::uint32_t>(call.upcoming_bytes) + steps - 1) / steps);
    if (whole < call.pixel_count) run(call, pixel_starts, whole, call.pixel_count, 0);
  }

  static Excess find_excess(const std::byte* bytes, int blocks, std::int32_t* found) {
    Excess excess{};
    for (int block = 0; block < blocks; ++block, bytes += V::kBytes) {
      const auto [pairs, quads] = sizes_of(bytes);
      const std::uint64_t large_quads = above_bound(quads) & 0x0F0F0F0F0F0F0F0FU;
      excess.pairs += __builtin_popcountll(above_bound(pairs));
      excess.quads += __builtin_popcountll(large_quads);
      found[excess.blocks] = block;
      excess.blocks += static_cast<int>(large_quads != 0);
    }
    return excess;
  }

  static std::uint64_t mark_excess(const std::uint8_t* block, bool of_quads) {
    const auto [pairs, quads] = sizes_of(block);
    return above_bound(of_quads ? quads : pairs);
  }

  template <int kVectors = V::kPanelVectors>
  static void add_evictions(const GemmCall& call, const Eviction* evictions, int count) {
    if constexpr (kVectors > 1) {
      if (call.channels <= (kVectors - 1) * V::kLanes) return add_evictions<kVectors - 1>(call, evictions, count);
    }
    const std::byte* weights = call.weights;
    const Target output = call.output;
    for (const Eviction* next = evictions; next < evictions + count; ++next) {
      const I32 group = as<I32>(splat<typename V::U32>(next->group));
      const std::byte* row = weights + std::ptrdiff_t{next->row} * kVectors * V::kBytes;
      std::byte* sums = output.data + next->pixel * output.stride;
      HONE_UNROLL
      for (int at = 0; at < kVectors * V::kBytes; at += V::kBytes)
        store(sums + at, add_pairs(load<I32>(sums + at), group, load<I32>(row + at), I16{} + 1));
    }
  }

  /// An outlier meets one byte of every pixel, so its products have the pixels in their lanes.
  static void add_outliers(const GemmCall& call, Source columns, const Outlier* outliers, int count) {
    const int vectors = (call.pixel_count + V::kLanes - 1) / V::kLanes;
    const int run_groups = call.run_groups;
    const int pixels = call.pixel_count;
    const Target output = call.output;
    for (const Outlier *next = outliers, *end = outliers + count; next < end;) {
      const int first = next->channel / V::kLanes * V::kLanes;
      I32 squares[kMostOutlierPixels / V::kLanes][V::kLanes];
      for (int vector = 0; vector < vectors; ++vector) {
        HONE_UNROLL
        for (I32& line : squares[vector]) line = V::in_register(I32{});
      }
      for (; next < end && next->channel < first + V::kLanes; ++next) {
        const std::uint32_t weight = static_cast<std::uint8_t>(next->weight);
        const I32 group = as<I32>(splat<typename V::U32>(weight << 8 * (next->position % 4)));
        const std::byte* column = columns.data + (next->run * run_groups + next->position / 4) * columns.stride;
        const int lane = next->channel - first;
        for (int vector = 0; vector < vectors; ++vector, column += V::kBytes)
          squares[vector][lane] = add_pairs(squares[vector][lane], load<I32>(column), group, I16{} + 1);
      }
      std::byte* sums = output.data + std::ptrdiff_t{4} * first;
      for (int vector = 0; vector < vectors; ++vector) {
        typename V::F32 square[V::kLanes];
        HONE_UNROLL
        for (int line = 0; line < V::kLanes; ++line) square[line] = as<typename V::F32>(squares[vector][line]);
        transpose_square(square);
        HONE_UNROLL
        for (int line = 0; line < V::kLanes; ++line) {
          if (vector * V::kLanes + line >= pixels) break;
          store(sums, load<I32>(sums) + as<I32>(square[line]));
          sums += output.stride;
        }
      }
    }
  }

  static void widen_weights(const std::byte* bytes, int rows, int vectors, std::byte* int16s) {
    const std::ptrdiff_t row_bytes = std::ptrdiff_t{V::kBytes} * vectors;
    // Each of two bytes of a lane goes to the top of an int16, from where a shift brings it down with any sign.
    using Wide = std::conditional_t<kSigned, typename V::U16, I16>;
    I32 first_two{};
    HONE_UNROLL
    for (int lane = 0; lane < V::kLanes; ++lane) first_two[lane] = lane % 4 * 0x04040404 + 0x01010000;
    for (int row = 0; row < rows; ++row, int16s += row_bytes) {
      for (int vector = 0; vector < vectors; ++vector, bytes += V::kBytes, int16s += V::kBytes) {
        const I8 lanes = load<I8>(bytes);
        store(int16s, as<Wide>(V::shuffle_bytes(lanes, as<I8>(first_two))) >> 8);
        store(int16s + row_bytes, as<Wide>(V::shuffle_bytes(lanes, as<I8>(first_two + 0x02020202))) >> 8);
      }
    }
  }

  static BoundedKernels table() {
    return {gemm<true>, gemm<false>, find_excess, mark_excess, add_evictions<>, add_outliers, widen_weights};
  }
};

}  // namespace hone::cpu
