// The float product that skips zero inputs.
//
// One pixel at a time meets a wide block of weights in the first cache, so every multiply-add loads its own weights.
// The x86 cores load vectors as fast as they multiply them, and lose only the broadcasts to that.
#pragma once

#include "backends/cpu/ukernels/generic/lane_bits.h"

namespace hone::cpu {

template <class V>
std::int64_t find_nonzeros(const std::byte* const* pixels, int pixel_count, const SparseBlock* blocks, int block_count,
                           std::uint64_t* masks) {
  std::int64_t nonzeros = 0;
  for (int pixel = 0; pixel < pixel_count; ++pixel) {
    for (std::ptrdiff_t block = 0; block < block_count; ++block) {
      const std::byte* floats = pixels[pixel] + std::ptrdiff_t{4} * blocks[block].begin;
      std::uint64_t mask = 0;
      const auto add = [&](std::ptrdiff_t start, int count) HONE_LAMBDA {
        mask |= std::uint64_t{sign_bits<V>(load_floats<V>(floats + 4 * start, count) != 0.0F)} << start;
      };
      if (const int depth = blocks[block].end - blocks[block].begin; depth < kMostSparseDepth) {
        for_each_vector<V::kLanes>(depth, add);
      } else {
        HONE_UNROLL
        for (int start = 0; start < kMostSparseDepth; start += V::kLanes) add(start, V::kLanes);
      }
      masks[block * pixel_count + pixel] = mask;
      nonzeros += __builtin_popcountll(mask);
    }
  }
  return nonzeros;
}

template <class V, int kPanelVectors, int kVectors>
void multiply_sparse(const SparseCall& shared) {
  if constexpr (kVectors > 1) {
    if (shared.channels <= (kVectors - 1) * V::kLanes) return multiply_sparse<V, kPanelVectors, kVectors - 1>(shared);
  }
  using F32 = typename V::F32;
  constexpr std::ptrdiff_t kLineBytes = 64;
  constexpr int kPanels = (kVectors + kPanelVectors - 1) / kPanelVectors;
  SparseCall call = shared;
  std::ptrdiff_t fetched = 0;
  const bool clamps = call.clamp.low > -__builtin_inff();
  const int last_count = call.channels - (kVectors - 1) * V::kLanes;
  const std::size_t lines = (call.upcoming_bytes / kLineBytes + call.pixel_count - 1) / call.pixel_count;
  for (int pixel = 0; pixel < call.pixel_count; ++pixel) {
    const std::byte* floats = call.pixels[pixel] + call.offset;
    const std::byte* ahead = call.pixels[lesser(pixel + 2, call.pixel_count - 1)] + call.offset;
    HONE_UNROLL
    for (int line = 0; line < 4 * kMostSparseDepth / kLineBytes; ++line) __builtin_prefetch(ahead + line * kLineBytes);
    for (std::size_t line = 0; line < lines; ++line, fetched += kLineBytes) {
      HONE_UNROLL
      for (int panel = 0; panel < kPanels; ++panel) __builtin_prefetch(call.upcoming[panel] + fetched, 0, 2);
    }

    F32 sums[kVectors];
    HONE_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) sums[vector] = load<F32>(call.addend.data + vector * V::kBytes);
    for (std::uint64_t mask = call.masks[pixel]; mask != 0; mask &= mask - 1) {
      const std::size_t index = static_cast<unsigned>(__builtin_ctzll(mask));
      const F32 input = splat<F32>(load<float>(floats + 4 * index));
      HONE_UNROLL
      for (int first = 0; first < kVectors; first += kPanelVectors) {
        const int vectors = lesser(kPanelVectors, kVectors - first);
        const std::byte* weights = call.weights[first / kPanelVectors] + index * vectors * V::kBytes;
        asm("" : "+r"(weights));  // An indexed address would cost Intel's cores a second operation for each vector.
        HONE_UNROLL
        for (int vector = 0; vector < vectors; ++vector) {
          F32& sum = sums[first + vector];
          sum = V::in_register(V::multiply_add(input, load<F32>(weights + vector * V::kBytes), sum));
        }
      }
    }
    if (clamps) {
      const Clamp<V> clamp(call.clamp);
      HONE_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) sums[vector] = clamp(sums[vector]);
    }
    HONE_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      store_floats<V>(call.output.data + vector * V::kBytes, sums[vector],
                      vector + 1 < kVectors ? V::kLanes : last_count);
    }
    call.addend.data += call.addend.stride;
    call.output.data += call.output.stride;
  }
}

template <class V>
SparseKernels make_sparse_kernels() {
  if constexpr (V::kBytes < 32) {
    return {};
  } else {
    // Eight sums hide the latency of two multipliers; more spread the broadcast thinner, but make blocks shallow.
    constexpr int kVectors = 12;
    return {kVectors, 0, 1.5, 24 << 10, find_nonzeros<V>, multiply_sparse<V, kVectors, kVectors>};
  }
}

/// For Intel's cores with AVX-512, which draw level with the matrix kernel only where most inputs are zero.
template <class V>
void share_panels_with_gemm(SparseKernels& sparse) {
  sparse.panel_vectors = V::kPanelVectors;
  sparse.least_zeros = 0.58;
  sparse.speed = 1.1;
  sparse.multiply = multiply_sparse<V, V::kPanelVectors, kMostSparsePanels * V::kPanelVectors>;
}

}  // namespace hone::cpu
