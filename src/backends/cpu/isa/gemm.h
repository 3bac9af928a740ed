// The matrix kernel under convolutions and fully connected layers; GemmCall gives the layout.
//
// A tile is kRows pixels by kVectors vectors of channels. For each group of the window it loads kVectors of weights
// and broadcasts one group of each pixel: kRows * kVectors sums, kVectors weights, one broadcast, and one product
// where the instruction does not accumulate. Floats, int16 and bytes differ only in `Product`.
#pragma once

#include <type_traits>

#include "backends/cpu/isa/vector.h"

namespace hone::cpu {

template <class V, class Element, class Register>
struct WideWeights {
  using Scalar = Element;
  using Vector = Register;
  static constexpr bool kIsFloat = std::is_same_v<Element, float>;
  static constexpr int kWeightBytes = V::kBytes;
  static constexpr int kMostRows = 8;
  static HONE_INLINE Vector load_weights(const std::byte* from) { return load<Vector>(from); }
};

template <class V>
struct FloatProduct : WideWeights<V, float, typename V::F32> {
  using Vector = typename V::F32;
  static HONE_INLINE Vector add(Vector sum, Vector pixel, Vector weights) { return V::dot_float(sum, pixel, weights); }
};

template <class V>
struct Int16Product : WideWeights<V, std::int32_t, typename V::I32> {
  using Vector = typename V::I32;
  static HONE_INLINE Vector add(Vector sum, Vector pixel, Vector weights) { return V::dot_int16(sum, pixel, weights); }
};

template <class V>
struct WideningProduct : Int16Product<V> {
  using Vector = typename V::I32;
  static constexpr int kWeightBytes = V::kBytes / 2;
  static constexpr int kMostRows = 4;
  static HONE_INLINE Vector load_weights(const std::byte* from) {
    return as<Vector>(V::widen(load<typename V::HalfI8>(from)));
  }
};

template <class V>
struct ByteProduct : Int16Product<V> {
  using Vector = typename V::I32;
  static HONE_INLINE Vector add(Vector sum, Vector pixel, Vector weights) { return V::dot_bytes(sum, pixel, weights); }
};

/// Small tiles take two groups in each turn of the loop. With large ones, GCC would spill sums if they did.
template <class V>
constexpr int kGroupsPerTurn = V::kPanelVectors > 2 ? 1 : 2;

/// Walks the next panel while this one is used, so that its first tile does not wait for memory.
struct Prefetch {
  const std::byte* next;
  std::size_t step;
};

template <class V, class Product, int kRows, int kVectors>
class GemmTile {
 public:
  using Vector = typename Product::Vector;

  HONE_INLINE explicit GemmTile(const GemmCall& call) : weights_(call.weights) {
    HONE_UNROLL
    for (int row = 0; row < kRows; ++row) {
      HONE_UNROLL
      for (int vector = 0; vector < kVectors; ++vector)
        sums_[row][vector] = load<Vector>(call.starts + vector * V::kBytes);
    }
  }

  HONE_INLINE void add_window(const GemmCall& call, const std::byte* const* pixels, Prefetch& prefetch) {
    const std::byte* starts[kRows];
    HONE_UNROLL
    for (int row = 0; row < kRows; ++row) starts[row] = pixels[row];
    for (int run = 0; run < call.run_count; ++run) {
      std::ptrdiff_t offset = call.run_offsets[run];
      if (call.run_groups % kGroupsPerTurn<V> != 0) {
        add_group(starts, offset);
        offset += 4;
      }
      for (int turns = call.run_groups / kGroupsPerTurn<V>; turns > 0; --turns, offset += 4 * kGroupsPerTurn<V>) {
        add_group(starts, offset);
        if constexpr (kGroupsPerTurn<V> == 2) add_group(starts, offset + 4);
        __builtin_prefetch(prefetch.next, 0, 2);
        prefetch.next += prefetch.step;
      }
    }
  }

  HONE_INLINE void write(const GemmCall& call, std::byte* output) {
    const std::ptrdiff_t stride = call.output.stride;
    if constexpr (Product::kIsFloat) {
      const int last_count = call.channels - (kVectors - 1) * V::kLanes;
      if (call.clamp.low > -__builtin_inff()) clamp(Clamp<V>(call.clamp));
      if (last_count < V::kLanes) {
        HONE_UNROLL
        for (int row = 0; row < kRows; ++row) {
          write_vectors(row, kVectors - 1, output + row * stride);
          V::store_first(output + row * stride + (kVectors - 1) * V::kBytes, sums_[row][kVectors - 1], last_count);
        }
        return;
      }
    }
    HONE_UNROLL
    for (int row = 0; row < kRows; ++row) write_vectors(row, kVectors, output + row * stride);
  }

 private:
  HONE_INLINE void add_group(const std::byte* const* starts, std::ptrdiff_t offset) {
    Vector weights[kVectors];
    HONE_UNROLL
    for (int vector = 0; vector < kVectors; ++vector)
      weights[vector] = Product::load_weights(weights_ + vector * Product::kWeightBytes);
    weights_ += kVectors * Product::kWeightBytes;
    HONE_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const auto pixel = splat<Vector>(load<typename Product::Scalar>(starts[row] + offset));
      HONE_UNROLL
      for (int vector = 0; vector < kVectors; ++vector)
        sums_[row][vector] = Product::add(sums_[row][vector], pixel, weights[vector]);
    }
  }

  HONE_INLINE void clamp(const Clamp<V>& bounds) {
    HONE_UNROLL
    for (int row = 0; row < kRows; ++row) {
      HONE_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) sums_[row][vector] = bounds(sums_[row][vector]);
    }
  }

  HONE_INLINE void write_vectors(int row, int count, std::byte* line) const {
    HONE_UNROLL
    for (int vector = 0; vector < count; ++vector) store(line + vector * V::kBytes, sums_[row][vector]);
  }

  Vector sums_[kRows][kVectors];
  const std::byte* weights_;
};

template <class V, class Product, int kRows, int kVectors>
__attribute__((noinline)) void gemm_tiles(const GemmCall& call, int rows, int first, int tiles, Prefetch& shared) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return gemm_tiles<V, Product, kRows - 1, kVectors>(call, rows, first, tiles, shared);
  }
  Prefetch prefetch = shared;
  for (int pixel = first; pixel < first + tiles * kRows; pixel += kRows) {
    GemmTile<V, Product, kRows, kVectors> tile(call);
    tile.add_window(call, call.pixels + pixel, prefetch);
    tile.write(call, call.output.data + pixel * call.output.stride);
  }
  shared = prefetch;
}

template <class V, class Product, int kVectors = V::kPanelVectors>
void gemm(const GemmCall& call) {
  if constexpr (kVectors > 1) {
    if (call.channels <= (kVectors - 1) * V::kLanes) return gemm<V, Product, kVectors - 1>(call);
  }

  constexpr int kRows =
      V::kTileRows[kVectors - 1] < Product::kMostRows ? V::kTileRows[kVectors - 1] : Product::kMostRows;
  if (call.pixel_count <= kRows) {
    // One tile reads the weights in order and only once, which the processor's own prefetching follows.
    Prefetch none{call.weights, 0};
    if (call.pixel_count == 1) return gemm_tiles<V, Product, 1, kVectors>(call, 1, 0, 1, none);
    return gemm_tiles<V, Product, kRows, kVectors>(call, call.pixel_count, 0, 1, none);
  }
  // The pixels are shared out evenly, since a short last tile has too few sums to hide their latency.
  const int tiles = (call.pixel_count + kRows - 1) / kRows;
  const int rows = call.pixel_count / tiles;
  const int taller = call.pixel_count % tiles;
  const std::size_t steps = static_cast<std::size_t>(tiles) * call.run_count * (call.run_groups / kGroupsPerTurn<V>)+1;
  Prefetch prefetch{call.upcoming, (call.upcoming_bytes + steps - 1) / steps};
  if (taller > 0) gemm_tiles<V, Product, kRows, kVectors>(call, rows + 1, 0, taller, prefetch);
  gemm_tiles<V, Product, kRows, kVectors>(call, rows, taller * (rows + 1), tiles - taller, prefetch);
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
