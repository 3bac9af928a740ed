// Products with 16-bit weights, in the panels of block_kernels.h. The inputs and sums are floats.
#pragma once

#include "backends/cpu/ukernels/generic/block_products.h"

namespace hone::cpu {

template <class V>
struct FloatTiles {
  using F32 = typename V::F32;
  struct Input {
    float values[kBlockValues];
  };
  static constexpr int kExpandedFloats = kBlockValues * kBlockVectors * V::kLanes;

  static void prepare(const PrepareCall& call) {
    for (std::ptrdiff_t block = 0; block < call.blocks; ++block)
      std::memcpy(call.target.data + block * call.target.stride, call.values + block * kBlockValues, sizeof(Input));
  }

  template <int kRows>
  static void multiply_tile(const BlockTileCall& call, const Input* inputs, F32* totals, const std::byte* upcoming,
                            std::ptrdiff_t step) {
    F32 sums[kRows][kBlockVectors];
    for_each_sum(sums,
                 [&](F32& sum, auto row, auto vector) HONE_LAMBDA { sum = totals[row * kBlockVectors + vector]; });
    const auto* weights = reinterpret_cast<const float*>(call.expanded);
    for (std::ptrdiff_t block = 0; block < call.blocks; ++block, inputs += kBlockTileRows, weights += kExpandedFloats) {
      __builtin_prefetch(upcoming + block * step, 0, 2);
      add_float_tile<V>(sums, reinterpret_cast<const float*>(inputs), kBlockValues, 1, weights, kBlockValues);
    }
    for_each_sum(sums,
                 [&](F32& sum, auto row, auto vector) HONE_LAMBDA { totals[row * kBlockVectors + vector] = sum; });
  }
};

template <class V, bool kIsBFloat16>
struct Float16Product {
  using F32 = typename V::F32;
  using Tiles = FloatTiles<V>;
  /// Of two inputs' weights.
  static constexpr int kPairBytes = kBlockVectors * V::kBytes;

  static HONE_INLINE F32 weights_of(const std::byte* pair, std::ptrdiff_t input, std::ptrdiff_t vector) {
    if (!kIsBFloat16) return load_float16<V>(pair + (input * kBlockVectors + vector) * (V::kBytes / 2));
    const auto both = load<typename V::U32>(pair + vector * V::kBytes);
    return as<F32>(input == 0 ? both << 16 : both & 0xFFFF0000U);
  }

  static void multiply_row(const BlockRowCall& shared) {
    const BlockRowCall call = shared;
    const std::byte* next = call.weights;
    for (std::ptrdiff_t panel = 0; panel < call.panels; ++panel) {
      // Four sums for each vector hide the latency.
      F32 sums[4][kBlockVectors] = {};
      const auto* inputs = reinterpret_cast<const float*>(call.inputs);
      for (int done = 0; done < call.blocks * kBlockValues; done += 4, inputs += 4, next += 2 * kPairBytes) {
        prefetch_weights<2 * kPairBytes>(next);
        for_each_sum(sums, [&](F32& sum, auto input, auto vector) HONE_LAMBDA {
          sum = V::multiply_add(weights_of(next + input / 2 * kPairBytes, input % 2, vector), splat<F32>(inputs[input]),
                                sum);
        });
      }
      HONE_UNROLL
      for (int vector = 0; vector < kBlockVectors; ++vector) {
        store(call.totals + (panel * kBlockVectors + vector) * V::kLanes,
              (sums[0][vector] + sums[1][vector]) + (sums[2][vector] + sums[3][vector]));
      }
    }
  }

  static void expand(PanelCursor& cursor, PanelScales /*scales*/, int blocks, std::byte* expanded) {
    const std::byte* next = cursor.next;
    for (int pair = 0; pair < blocks * kBlockValues / 2; ++pair, next += kPairBytes) {
      HONE_UNROLL
      for (int at = 0; at < 2 * kBlockVectors; ++at, expanded += V::kBytes)
        store(expanded, weights_of(next, at / kBlockVectors, at % kBlockVectors));
    }
    cursor.next = next;
  }

  static BlockProduct entry() {
    return {sizeof(typename Tiles::Input), 4 * Tiles::kExpandedFloats, Tiles::prepare, multiply_row, expand,
            multiply_block_tiles<Tiles>};
  }
};

template <class V>
BlockKernels make_block_kernels() {
  BlockKernels kernels{{}, Float16Product<V, false>::entry(), Float16Product<V, true>::entry(), finish_totals<V>};
  set_coded_products<V, PlainDots<V>::template For>(kernels);
  return kernels;
}

}  // namespace hone::cpu
