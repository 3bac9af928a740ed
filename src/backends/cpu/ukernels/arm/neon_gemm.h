// The shapes of Arm's products. Their instructions are volatile, and so stay in the order written here: the small
// cores run them in that order, and GCC would otherwise load so far ahead that it spills sums.
#pragma once

#include <algorithm>

#include "backends/cpu/ukernels/arm/neon.h"
#include "backends/cpu/ukernels/generic/gemm.h"

namespace hone::cpu {

/// Fills the low kBytes of a register.
template <class Vector, int kBytes = 16>
static HONE_INLINE Vector load_here(const std::byte* from) {
  const auto& memory = *reinterpret_cast<const std::byte(*)[kBytes]>(from);
  Vector value;
  if constexpr (kBytes == 16) asm volatile("ldr %q0, %1" : "=w"(value) : "m"(memory));
  if constexpr (kBytes == 8) asm volatile("ldr %d0, %1" : "=w"(value) : "m"(memory));
  if constexpr (kBytes == 4) asm volatile("ldr %s0, %1" : "=w"(value) : "m"(memory));
  return value;
}

/// Left to itself, GCC adds the offset with an instruction of its own for a whole register.
template <class Vector, int kBytes>
static HONE_INLINE Vector load_pixel(const std::byte* start, std::ptrdiff_t offset) {
  if constexpr (kBytes < 16) return load_here<Vector, kBytes>(start + offset);
  Vector value;
  asm volatile("ldr %q0, [%1, %2]" : "=w"(value) : "r"(start), "r"(offset));
  return value;
}

/// Calls `use.operator()<index>(weights)` for kCount vectors, each of which was loaded kAhead vectors earlier.
template <class Product, int kCount, int kAhead, class Between, class Use>
static HONE_INLINE void stream_weights(const std::byte* from, const Between& after_first_loads, const Use& use) {
  decltype(Product::load_weights(from)) weights[kCount];
  constexpr int kFirst = std::min(kAhead, kCount);
  HONE_UNROLL
  for (int index = 0; index < kFirst; ++index)
    weights[index] = Product::load_weights(from + index * Product::kWeightBytes);
  after_first_loads();
  for_each_constant<kCount>([&]<int kIndex>() HONE_LAMBDA {
    if constexpr (kIndex + kAhead < kCount)
      weights[kIndex + kAhead] = Product::load_weights(from + (kIndex + kAhead) * Product::kWeightBytes);
    use.template operator()<kIndex>(weights[kIndex]);
  });
}

/// A register holds four groups of a pixel, and the instruction picks one by its lane. A 6 x 4 tile has 24 sums,
/// 6 pixels and 2 weights. `Product` adds add<kLane>(sums, weights, pixels), for a column of the tile.
template <class V, class Product>
struct LaneProduct : BroadcastProduct<V, Product> {
  static constexpr int kGroupsPerTurn = 4;
  static HONE_INLINE auto load_weights(const std::byte* from) { return load_here<typename V::I32>(from); }

  template <int kGroups, class Vector, int kRows, int kVectors>
  static HONE_INLINE void add_groups(TileSums<V, Vector, kRows, kVectors>& sums, const std::byte* const* starts,
                                     std::ptrdiff_t offset, const std::byte* from) {
    typename V::I32 pixels[kRows];
    stream_weights<Product, kGroups * kVectors, (kRows > 4 ? 1 : 2)>(
        from,
        [&]() HONE_LAMBDA {
          HONE_UNROLL
          for (int row = 0; row < kRows; ++row)
            pixels[row] = load_pixel<typename V::I32, 4 * kGroups>(starts[row], offset);
        },
        [&]<int kIndex>(auto weights) HONE_LAMBDA {
          for_each_constant<Product::kParts>([&]<int kPart>() HONE_LAMBDA {
            HONE_UNROLL
            for (int row = 0; row < kRows; ++row) {
              Vector& sum = sums.at[row][kIndex % kVectors];
              sum = Product::template add<kIndex / kVectors, kPart>(sum, weights, pixels[row]);
            }
          });
        });
  }

  /// The instructions that one group takes.
  static constexpr int kParts = 1;
};

/// Sums as the matrix instructions keep them: a register has two pixels by two channels.
template <class V, class Vector, int kRows, int kVectors>
struct SquareSums {
  using U64 = typename V::U64;
  static constexpr int kPairs = (kRows + 1) / 2;

  static HONE_INLINE Vector halves(Vector a, Vector b, int half) {
    return as<Vector>(half == 0 ? __builtin_shufflevector(as<U64>(a), as<U64>(b), 0, 2)
                                : __builtin_shufflevector(as<U64>(a), as<U64>(b), 1, 3));
  }

  HONE_INLINE void start(const GemmCall& call) {
    HONE_UNROLL
    for (int column = 0; column < 2 * kVectors; ++column) {
      const auto starts = as<Vector>(splat<U64>(load<std::uint64_t>(call.starts + 8 * column)));
      HONE_UNROLL
      for (int pair = 0; pair < kPairs; ++pair) at[pair][column] = starts;
    }
  }

  HONE_INLINE void write(const GemmCall& call, std::byte* output) const {
    TileSums<V, Vector, kRows, kVectors> lines;
    HONE_UNROLL
    for (int row = 0; row < kRows; ++row) {
      HONE_UNROLL
      for (int vector = 0; vector < kVectors; ++vector)
        lines.at[row][vector] = halves(at[row / 2][2 * vector], at[row / 2][2 * vector + 1], row % 2);
    }
    lines.write(call, output);
  }

  Vector at[kPairs][2 * kVectors];
};

/// Two groups of two pixels times two groups of two channels. A 6 x 4 tile has 24 sums, 6 registers of pixels
/// and 2 weights. `Product` adds add(sum, pixels, weights).
template <class V, class Product>
struct SquareProduct : BroadcastProduct<V, Product> {
  static constexpr int kGroupsPerTurn = 4;
  static constexpr int kGroupsPerStep = 2;
  static constexpr int kRowMultiple = 2;
  static HONE_INLINE auto load_weights(const std::byte* from) { return load_here<typename V::I32>(from); }
  static Gemm entry() { return {gemm<V, Product>, kGroupsPerStep, kGroupsPerStep}; }

  template <class Vector, int kRows, int kVectors>
  using Sums = SquareSums<V, Vector, kRows, kVectors>;

  template <int kGroups, class Vector, int kRows, int kVectors>
  static HONE_INLINE void add_groups(SquareSums<V, Vector, kRows, kVectors>& sums, const std::byte* const* starts,
                                     std::ptrdiff_t offset, const std::byte* from) {
    using I32 = typename V::I32;
    constexpr int kPairs = (kRows + 1) / 2;
    constexpr int kSteps = kGroups / 2;
    I32 pairs[kSteps][kPairs];
    HONE_UNROLL
    for (int pair = 0; pair < kPairs; ++pair) {
      const I32 upper = load_pixel<I32, 4 * kGroups>(starts[2 * pair], offset);
      const I32 lower = 2 * pair + 1 < kRows ? load_pixel<I32, 4 * kGroups>(starts[2 * pair + 1], offset) : upper;
      asm volatile("zip1 %0.2d, %1.2d, %2.2d" : "=w"(pairs[0][pair]) : "w"(upper), "w"(lower));
      if constexpr (kSteps == 2)
        asm volatile("zip2 %0.2d, %1.2d, %2.2d" : "=w"(pairs[1][pair]) : "w"(upper), "w"(lower));
    }
    stream_weights<Product, kGroups * kVectors, 1>(
        from, [] {},
        [&]<int kIndex>(I32 weights) HONE_LAMBDA {
          HONE_UNROLL
          for (int pair = 0; pair < kPairs; ++pair) {
            Vector& sum = sums.at[pair][kIndex % (2 * kVectors)];
            sum = Product::add(sum, pairs[kIndex / (2 * kVectors)][pair], weights);
          }
        });
  }
};

}  // namespace hone::cpu
