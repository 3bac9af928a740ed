// The product of ../paired_kernels.h, for 32 registers. A tile of 6 x 3 has 18 sums, 9 weights, 2 values and 2 sums of
// those; one of 4 x 4 has 16, 12, 2 and 2.
#pragma once

#include "backends/cpu/ukernels/generic/float_tile.h"
#include "backends/cpu/ukernels/generic/lanes.h"

namespace hone::cpu {

template <class V>
struct PairedProduct {
  using F32 = typename V::F32;
  using I32 = typename V::I32;

  /// Beyond these, squares are no longer exact enough to scale by.
  static constexpr float kLeastSquares = 1e-30F;
  static constexpr float kMostSquares = 1e36F;
  /// Of a balanced line, whose values are about 1: those from here on are large.
  static constexpr float kLarge = 0x1p-5F;

  /// Returns the sum of the squares.
  static HONE_INLINE float gather(const BalanceCall& call, const std::byte* pixel, std::ptrdiff_t ahead,
                                  float* values) {
    F32 squares[2] = {};
    const float* factors = call.factors;
    float* to = values;
    for (const LinePiece* piece = call.pieces; piece != call.pieces + call.piece_count; ++piece) {
      const std::byte* from = pixel + piece->offset;
      for_each_vector<V::kLanes>(piece->floats, [&](std::ptrdiff_t at, int count) HONE_LAMBDA {
        __builtin_prefetch(from + ahead + 4 * at);
        const F32 value = load_floats<V>(from + 4 * at, count) * load_floats<V>(factors + at, count);
        store_floats<V>(to + at, value, count);
        const F32 sum = V::multiply_add(value, value, squares[0]);
        squares[0] = squares[1];
        squares[1] = sum;
      });
      factors += piece->floats;
      to += piece->floats;
    }
    if (const auto missing = static_cast<int>(values + 3 * call.third - to); missing > 0)
      V::store_first(to, F32{}, missing);
    return sum_of_lanes(squares[0] + squares[1])[0];
  }

  static HONE_INLINE void scale(BalancedLine& line, int third, int least_large) {
    const float squares = line.scale;
    const bool has_size = squares > kLeastSquares && squares < kMostSquares;
    const float size = __builtin_sqrtf(squares / static_cast<float>(3 * third));
    // A power of two changes no digit. The huge leave room for weights that have been made larger.
    line.scale = has_size ? as<float>(as<std::uint32_t>(size * 1.4F) & 0x7F800000U) : squares > 1 ? 0x1p24F : 1;
    const float factor = 1 / line.scale;
    F32 pairs{};
    I32 large{};
    for_each_vector<V::kLanes>(third, [&](std::ptrdiff_t at, int count) HONE_LAMBDA {
      F32 parts[3];
      HONE_UNROLL
      for (std::ptrdiff_t part = 0; part < 3; ++part) {
        float* place = line.values + part * third + at;
        store_floats<V>(place, parts[part] = load_floats<V>(place, count) * factor, count);
        large = (as<I32>(parts[part]) & 0x7FFFFFFF) > as<std::int32_t>(kLarge) ? large + 1 : large;
      }
      pairs = V::multiply_add(parts[0], parts[1], pairs);
    });
    line.is_balanced = has_size && sum_of_lanes(large)[0] >= least_large;
    line.pairs = line.is_balanced ? sum_of_lanes(pairs)[0] : 0;
  }

  /// A line is scaled one line late, so that it does not wait for its own sum.
  static void balance(const BalanceCall& shared) {
    const BalanceCall call = shared;
    for (int pixel = 0; pixel <= call.pixel_count; ++pixel) {
      if (pixel < call.pixel_count) {
        const std::byte* corner = call.pixels[pixel];
        const std::ptrdiff_t ahead = call.pixels[lesser(pixel + 1, call.pixel_count - 1)] - corner;
        call.lines[pixel].scale = gather(call, corner, ahead, call.lines[pixel].values);
      }
      if (pixel > 0) scale(call.lines[pixel - 1], call.third, call.least_large);
    }
  }

  /// Each turn of a tile's loop fetches so many places, a step apart.
  struct Walk {
    const std::byte* next;
    std::size_t step;
    std::size_t places;
  };

  template <int kRows, int kVectors, bool kPairs>
  static HONE_INLINE void add_thirds(F32 (&sums)[kRows][kVectors], const BalancedLine* lines, const float* panel,
                                     std::ptrdiff_t third, Walk& prefetch) {
    constexpr std::ptrdiff_t kRowFloats = kVectors * V::kLanes;
    const float* values[3] = {lines->values, lines->values + third, lines->values + 2 * third};
    const float* const end = values[1];
    do {
      F32 weights[3][kVectors];
      for_each_sum(weights, [&](F32& weight, auto part, auto vector) HONE_LAMBDA {
        weight = V::in_register(load<F32>(panel + part * kRowFloats + vector * V::kLanes));
      });
      HONE_UNROLL
      for (std::size_t row = 0; row < kRows; ++row) {
        const auto value = [&](int part) HONE_LAMBDA {
          return V::in_register(
              splat<F32>(load<float>(reinterpret_cast<const std::byte*>(values[part]) + row * sizeof(BalancedLine))));
        };
        const auto add_plainly = [&](int part) HONE_LAMBDA {
          const F32 plain = value(part);
          HONE_UNROLL
          for (int vector = 0; vector < kVectors; ++vector)
            V::add_product(sums[row][vector], plain, weights[part][vector]);
        };
        add_plainly(2);
        if constexpr (kPairs) {
          const F32 first = value(0);
          const F32 second = value(1);
          HONE_UNROLL
          for (int vector = 0; vector < kVectors; ++vector)
            V::add_pair(sums[row][vector], first, weights[1][vector], second, weights[0][vector]);
        } else {
          add_plainly(0);
          add_plainly(1);
        }
      }
      V::prefetch_places(prefetch.next, prefetch.step, prefetch.places);
      panel += 3 * kRowFloats;
      HONE_UNROLL
      for (const float*& value : values) ++value;
    } while (values[0] != end);
  }

  template <int kRows, int kVectors, bool kPairs>
  __attribute__((noinline)) static void tiles(const PairedCall& call, int rows, int first, int count, Walk& shared) {
    if constexpr (kRows > 1) {
      if (rows < kRows) return tiles<kRows - 1, kVectors, kPairs>(call, rows, first, count, shared);
    }
    constexpr std::ptrdiff_t kRowFloats = kVectors * V::kLanes;
    Walk prefetch = shared;
    for (; count > 0; --count, first += kRows) {
      F32 sums[kRows][kVectors];
      const std::byte* ahead = call.output.data + first * call.output.stride;
      for_each_sum(sums, [&](F32& sum, auto /*row*/, auto vector) HONE_LAMBDA {
        sum = kPairs ? load<F32>(call.panel + kRowFloats + vector * V::kLanes) : F32{};
        __builtin_prefetch(ahead + vector * V::kBytes, 0, 2);
        if (vector + 1 == kVectors) ahead += call.output.stride;
      });
      add_thirds<kRows, kVectors, kPairs>(sums, call.lines + first, call.panel + kPairedHeadRows * kRowFloats,
                                          call.third, prefetch);
      // Or what follows would be worked out early, and kept through the loop, in vector registers.
      asm volatile("" : "+r"(first) : : "memory");
      const BalancedLine* lines = call.lines + first;
      std::byte* output = call.output.data + first * call.output.stride;
      const Source addend{call.addend.data + first * call.addend.stride, call.addend.stride};
      const Clamp<V> clamp(call.clamp);
      const std::ptrdiff_t stride = call.output.stride;
      const int last = call.channels - (kVectors - 1) * V::kLanes;
      const float* scales = call.panel;
      for_each_sum(sums, [&](F32 sum, auto row, auto vector) HONE_LAMBDA {
        const auto finish = [&](F32 before) HONE_LAMBDA {
          return clamp(V::multiply_add((sum - lines[row].pairs) * load<F32>(scales + vector * V::kLanes),
                                       splat<F32>(lines[row].scale), before));
        };
        const std::byte* from = addend.data + row * addend.stride + vector * V::kBytes;
        std::byte* to = output + row * stride + vector * V::kBytes;
        if (vector + 1 < kVectors) return store(to, finish(load<F32>(from)));
        V::store_first(to, finish(V::load_first(from, last)), last);
      });
    }
    shared = prefetch;
  }

  /// Lines are shared out evenly, since a short tile has too few sums to hide their latency.
  template <int kRows, int kVectors, bool kPairs>
  static void multiply_run(const PairedCall& call, int first, int lines, Walk& prefetch) {
    const int count = (lines + kRows - 1) / kRows;
    const int rows = lines / count;
    const int taller = lines % count;
    if (taller > 0) tiles<kRows, kVectors, kPairs>(call, rows + 1, first, taller, prefetch);
    tiles<kRows, kVectors, kPairs>(call, rows, first + taller * (rows + 1), count - taller, prefetch);
  }

  template <int kRows, int kVectors>
  static void multiply_panel(const PairedCall& call) {
    constexpr std::size_t kLineBytes = 64;
    constexpr std::size_t kStreamAhead = 4096;
    const std::size_t turns = static_cast<std::size_t>((call.line_count + kRows - 1) / kRows) * call.third;
    const std::size_t bytes = (call.upcoming_bytes + turns - 1) / turns;
    const std::size_t places = bytes / (kLineBytes + 1) + 1;
    // One tile reads its own weights from memory, and the next panel follows them.
    Walk prefetch = call.line_count > kRows
                        ? Walk{call.upcoming, (bytes + places - 1) / places, places}
                        : Walk{reinterpret_cast<const std::byte*>(call.panel) + kStreamAhead, V::kBytes, 3 * kVectors};
    for (int first = 0, end = 0; first < call.line_count; first = end) {
      const bool is_balanced = call.lines[first].is_balanced;
      while (end < call.line_count && call.lines[end].is_balanced == is_balanced) ++end;
      (is_balanced ? multiply_run<kRows, kVectors, true> : multiply_run<4, kVectors, false>)(call, first, end - first,
                                                                                             prefetch);
    }
  }

  static void multiply(const PairedCall& call) {
    if (call.channels > kNarrowPairedPanel * V::kLanes) return multiply_panel<4, kWidePairedPanel>(call);
    multiply_panel<6, kNarrowPairedPanel>(call);
  }
};

}  // namespace hone::cpu
