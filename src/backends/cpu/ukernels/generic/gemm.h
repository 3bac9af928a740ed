// The matrix kernel under convolutions and fully connected layers; GemmCall gives the layout.
//
// A tile is kRows pixels by kVectors vectors of channels, whose sums stay in registers for the whole window. A
// `Product` says how groups are added to them. Those here load kVectors of weights and broadcast one group of each
// pixel: kRows * kVectors sums, kVectors weights, one broadcast, and one product where the instruction does not
// accumulate. Arm's, which need no broadcast, are in neon_gemm.h.
#pragma once

#include <type_traits>
#include <utility>

#include "backends/cpu/ukernels/generic/vector.h"

namespace hone::cpu {

/// Calls `body.operator()<index>()`, for an index that must be a constant of an instruction.
template <int kCount, class Body>
static HONE_INLINE void for_each_constant(const Body& body) {
  [&]<int... kIndices>(std::integer_sequence<int, kIndices...>) HONE_LAMBDA {
    (body.template operator()<kIndices>(), ...);
  }
  (std::make_integer_sequence<int, kCount>());
}

/// The sums of a tile, with one lane for each channel.
template <class V, class Vector, int kRows, int kVectors>
struct TileSums {
  static constexpr bool kCanResume = std::is_same_v<Vector, typename V::F32>;

  HONE_INLINE void start(const GemmCall& call) {
    HONE_UNROLL
    for (int row = 0; row < kRows; ++row) {
      HONE_UNROLL
      for (int vector = 0; vector < kVectors; ++vector)
        at[row][vector] = load<Vector>(call.starts + vector * V::kBytes);
    }
  }

  HONE_INLINE void resume(const std::byte* line, std::ptrdiff_t stride) {
    HONE_UNROLL
    for (int row = 0; row < kRows; ++row, line += stride) {
      HONE_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) at[row][vector] = load<Vector>(line + vector * V::kBytes);
    }
  }

  HONE_INLINE void write(const GemmCall& call, std::byte* line) {
    const std::ptrdiff_t stride = call.output.stride;
    if constexpr (std::is_same_v<Vector, typename V::F32>) {
      const int last_count = call.channels - (kVectors - 1) * V::kLanes;
      if (call.clamp.low > -__builtin_inff()) clamp(Clamp<V>(call.clamp));
      if (last_count < V::kLanes) {
        for_each_constant<kRows>([&]<int kRow>() HONE_LAMBDA {
          write_vectors<kRow, kVectors - 1>(line);
          V::store_first(line + (kVectors - 1) * V::kBytes, at[kRow][kVectors - 1], last_count);
          line += stride;
        });
        return;
      }
    }
    for_each_constant<kRows>([&]<int kRow>() HONE_LAMBDA {
      write_vectors<kRow, kVectors>(line);
      line += stride;
    });
  }

  HONE_INLINE void clamp(const Clamp<V>& bounds) {
    HONE_UNROLL
    for (int row = 0; row < kRows; ++row) {
      HONE_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) at[row][vector] = bounds(at[row][vector]);
    }
  }

  /// With indices that are not constants from the start, Clang keeps the sums in memory.
  template <int kRow, int kCount>
  HONE_INLINE void write_vectors(std::byte* line) const {
    for_each_constant<kCount>([&]<int kVector>() HONE_LAMBDA { store(line + kVector * V::kBytes, at[kRow][kVector]); });
  }

  Vector at[kRows][kVectors];
};

/// What gemm() asks of a product, with the answers of those that broadcast. A product adds `Vector`, the `Scalar` that
/// holds a group, and add(sum, pixel, weights); or it replaces `Sums` and add_groups().
template <class V, class Product>
struct BroadcastProduct {
  static constexpr int kLanes = V::kLanes;
  static constexpr int kPanelVectors = V::kPanelVectors;
  /// In a turn of the loop. With two and a large tile, GCC would spill sums.
  static constexpr int kGroupsPerTurn = V::kPanelVectors > 2 ? 1 : 2;
  /// What is left of a run after the last turn is added this many groups at a time.
  static constexpr int kGroupsPerStep = 1;
  /// A tile with another multiple of pixels wastes work.
  static constexpr int kRowMultiple = 1;
  static constexpr int kWeightBytes = V::kBytes;
  static constexpr int most_rows(int vectors) { return V::kTileRows[vectors - 1]; }

  template <class Vector, int kRows, int kVectors>
  using Sums = TileSums<V, Vector, kRows, kVectors>;

  static HONE_INLINE auto load_weights(const std::byte* from) { return load<typename Product::Vector>(from); }

  template <int kGroups, class Vector, int kRows, int kVectors>
  static HONE_INLINE void add_groups(TileSums<V, Vector, kRows, kVectors>& sums, const std::byte* const* pixels,
                                     std::ptrdiff_t offset, const std::byte* from) {
    HONE_UNROLL
    for (int group = 0; group < kGroups; ++group) {
      Vector weights[kVectors];
      HONE_UNROLL
      for (int vector = 0; vector < kVectors; ++vector, from += Product::kWeightBytes)
        weights[vector] = Product::load_weights(from);
      HONE_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const auto pixel = splat<Vector>(load<typename Product::Scalar>(pixels[row] + offset + 4 * group));
        if constexpr (kVectors == 2 && requires { Product::add_to_both(sums.at[row], pixel, weights); }) {
          Product::add_to_both(sums.at[row], pixel, weights);
        } else {
          HONE_UNROLL
          for (int vector = 0; vector < kVectors; ++vector)
            sums.at[row][vector] = Product::add(sums.at[row][vector], pixel, weights[vector]);
        }
      }
    }
  }
};

template <class V>
struct FloatProduct : BroadcastProduct<V, FloatProduct<V>> {
  using Scalar = float;
  using Vector = typename V::F32;
  static HONE_INLINE Vector add(Vector sum, Vector pixel, Vector weights) { return V::dot_float(sum, pixel, weights); }
};

template <class V>
struct Int16Product : BroadcastProduct<V, Int16Product<V>> {
  using Scalar = std::int32_t;
  using Vector = typename V::I32;
  static HONE_INLINE Vector add(Vector sum, Vector pixel, Vector weights) { return V::dot_int16(sum, pixel, weights); }
  template <class W = V>
  static HONE_INLINE auto add_to_both(Vector* sums, Vector pixel, const Vector* weights)
      -> decltype(W::dot_int16_twice(sums, pixel, weights)) {
    W::dot_int16_twice(sums, pixel, weights);
  }
};

template <class V>
struct WideningProduct : BroadcastProduct<V, WideningProduct<V>> {
  using Scalar = std::int32_t;
  using Vector = typename V::I32;
  static constexpr int kWeightBytes = V::kBytes / 2;
  static constexpr int most_rows(int /*vectors*/) { return 4; }
  static HONE_INLINE Vector load_weights(const std::byte* from) {
    return as<Vector>(V::widen(load<typename V::HalfI8>(from)));
  }
  static HONE_INLINE Vector add(Vector sum, Vector pixel, Vector weights) { return V::dot_int16(sum, pixel, weights); }
};

template <class V>
struct ByteProduct : BroadcastProduct<V, ByteProduct<V>> {
  using Scalar = std::int32_t;
  using Vector = typename V::I32;
  static HONE_INLINE Vector add(Vector sum, Vector pixel, Vector weights) { return V::dot_int8(sum, pixel, weights); }
};

template <class V>
struct BFloat16Product : BroadcastProduct<V, BFloat16Product<V>> {
  using Scalar = float;
  using Vector = typename V::F32;
  static HONE_INLINE Vector add(Vector sum, Vector pixel, Vector weights) {
    return V::dot_bfloat16(sum, pixel, weights);
  }
};

/// Walks the next panel while this one is used, so that its first tile does not wait for memory.
struct Prefetch {
  const std::byte* next;
  std::size_t step;
};

template <class Product, int kRows, int kVectors, class Sums>
static HONE_INLINE void add_window(Sums& sums, const GemmCall& call, const std::byte* const* corners,
                                   Prefetch& prefetch) {
  constexpr int kTurn = Product::kGroupsPerTurn;
  constexpr int kStep = Product::kGroupsPerStep;
  constexpr int kRowBytes = kVectors * Product::kWeightBytes;
  const std::byte* pixels[kRows];
  HONE_UNROLL
  for (int row = 0; row < kRows; ++row) pixels[row] = corners[row];
  const std::byte* weights = call.weights;
  const auto groups = static_cast<std::size_t>(call.run_groups);
  const std::ptrdiff_t* run = call.run_offsets;
  const std::ptrdiff_t* const last_run = run + call.run_count;
  do {
    std::ptrdiff_t offset = *run;
    for (std::size_t left = groups % kTurn / kStep; left > 0; --left, offset += 4 * kStep, weights += kStep * kRowBytes)
      Product::template add_groups<kStep>(sums, pixels, offset, weights);
    for (std::size_t left = groups / kTurn; left > 0; --left, offset += 4 * kTurn, weights += kTurn * kRowBytes) {
      Product::template add_groups<kTurn>(sums, pixels, offset, weights);
      __builtin_prefetch(prefetch.next, 0, 2);
      prefetch.next += prefetch.step;
    }
  } while (++run != last_run);
}

template <class Product, int kRows, int kVectors>
static HONE_INLINE void run_tiles(const GemmCall& call, int first, int tiles, Prefetch& shared) {
  Prefetch prefetch = shared;
  const std::byte* const* pixels = call.pixels + first;
  std::byte* output = call.output.data + first * call.output.stride;
  for (; tiles > 0; --tiles, pixels += kRows, output += kRows * call.output.stride) {
    typename Product::template Sums<typename Product::Vector, kRows, kVectors> sums;
    sums.start(call);
    if constexpr (requires { requires decltype(sums)::kCanResume; }) {
      if (call.resumes) [[unlikely]]
        sums.resume(output, call.output.stride);
    }
    if constexpr (requires { sums.add_pixel_starts(call, 0); }) sums.add_pixel_starts(call, pixels - call.pixels);
    add_window<Product, kRows, kVectors>(sums, call, pixels, prefetch);
    sums.write(call, output);
  }
  shared = prefetch;
}

/// The largest tile under a 1 x 1 window, with what is constant made so. With few input channels, the way from one
/// tile to the next is a third of the time on Zen 3. Tiles of four vectors have no registers left for this.
template <class Product, int kRows, int kVectors>
__attribute__((noinline)) void plain_tiles(const GemmCall& given, int first, int tiles, Prefetch& shared) {
  GemmCall call = given;
  const std::ptrdiff_t offset = call.run_offsets[0];
  call.run_offsets = &offset;
  call.run_count = 1;
  call.run_groups &= -Product::kGroupsPerTurn;
  call.channels = kVectors * Product::kLanes;
  run_tiles<Product, kRows, kVectors>(call, first, tiles, shared);
}

template <class Product, int kRows, int kVectors>
__attribute__((noinline)) void gemm_tiles(const GemmCall& call, int rows, int first, int tiles, Prefetch& shared) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return gemm_tiles<Product, kRows - 1, kVectors>(call, rows, first, tiles, shared);
  }
  if constexpr (kVectors == 2 && Product::kPanelVectors == 2 && kRows == Product::most_rows(kVectors)) {
    if (call.run_count == 1 && call.run_groups % Product::kGroupsPerTurn == 0 &&
        call.channels == kVectors * Product::kLanes)
      return plain_tiles<Product, kRows, kVectors>(call, first, tiles, shared);
  }
  run_tiles<Product, kRows, kVectors>(call, first, tiles, shared);
}

template <class V, class Product, int kVectors = V::kPanelVectors>
void gemm(const GemmCall& call) {
  if constexpr (kVectors > 1) {
    if (call.channels <= (kVectors - 1) * V::kLanes) return gemm<V, Product, kVectors - 1>(call);
  }

  constexpr int kRows = Product::most_rows(kVectors);
  constexpr int kMultiple = Product::kRowMultiple;
  if (call.pixel_count <= kRows) {
    // One tile reads the weights in order and only once, which the processor's own prefetching follows.
    Prefetch none{call.weights, 0};
    if (call.pixel_count == 1) return gemm_tiles<Product, 1, kVectors>(call, 1, 0, 1, none);
    return gemm_tiles<Product, kRows, kVectors>(call, call.pixel_count, 0, 1, none);
  }
  // The pixels are shared out evenly, since a short last tile has too few sums to hide their latency.
  const int tiles = (call.pixel_count + kRows - 1) / kRows;
  const int rows = call.pixel_count / kMultiple / tiles * kMultiple;
  const int taller = call.pixel_count / kMultiple % tiles;
  const int odd = call.pixel_count % kMultiple;
  const std::size_t turns = call.run_groups / Product::kGroupsPerTurn;
  const std::size_t steps = turns * tiles * call.run_count + 1;
  Prefetch prefetch{call.upcoming, (call.upcoming_bytes + steps - 1) / steps};
  if (taller > 0) gemm_tiles<Product, kRows, kVectors>(call, rows + kMultiple, 0, taller, prefetch);
  gemm_tiles<Product, kRows, kVectors>(call, rows, taller * (rows + kMultiple), tiles - taller - odd, prefetch);
  if (odd > 0) gemm_tiles<Product, kRows, kVectors>(call, rows + 1, call.pixel_count - rows - 1, 1, prefetch);
}

template <class V>
MatrixKernels make_matrix_kernels() {
  return {.lanes = V::kLanes,
          .panel_vectors = V::kPanelVectors,
          .gemm_float = {gemm<V, FloatProduct<V>>},
          .gemm_int16 = {gemm<V, Int16Product<V>>},
          .gemm_int16_by_int8 = {gemm<V, WideningProduct<V>>}};
}

}  // namespace hone::cpu
