// The float product that skips zero inputs.
//
// One pixel at a time meets a wide block of weights in the first cache, so every multiply-add loads its own weights.
// The x86 cores load vectors as fast as they multiply them, and lose only the broadcasts to that.
#pragma once

#include "backends/cpu/ukernels/generic/lane_bits.h"

namespace hone::cpu {

template <class V>
void find_nonzeros(const std::byte* const* pixels, int pixel_count, const SparseBlock* blocks, int block_count,
                   std::uint64_t* masks) {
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
    }
  }
}

template <class V, int kVectors>
void multiply_sparse(const SparseCall& shared) {
  if constexpr (kVectors > 1) {
    if (shared.channels <= (kVectors - 1) * V::kLanes) return multiply_sparse<V, kVectors - 1>(shared);
  }
  using F32 = typename V::F32;
  constexpr std::ptrdiff_t kLineBytes = 64;
  SparseCall call = shared;
  const bool clamps = call.clamp.low > -__builtin_inff();
  const int last_count = call.channels - (kVectors - 1) * V::kLanes;
  const std::size_t lines = (call.upcoming_bytes / kLineBytes + call.pixel_count - 1) / call.pixel_count;
  for (int pixel = 0; pixel < call.pixel_count; ++pixel) {
    const std::byte* floats = call.pixels[pixel] + call.offset;
    const std::byte* ahead = call.pixels[lesser(pixel + 2, call.pixel_count - 1)] + call.offset;
    HONE_UNROLL
    for (int line = 0; line < 4 * kMostSparseDepth / kLineBytes; ++line) __builtin_prefetch(ahead + line * kLineBytes);
    for (std::size_t line = 0; line < lines; ++line, call.upcoming += kLineBytes)
      __builtin_prefetch(call.upcoming, 0, 2);

    F32 sums[kVectors];
    HONE_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) sums[vector] = load<F32>(call.addend.data + vector * V::kBytes);
    for (std::uint64_t mask = call.masks[pixel]; mask != 0; mask &= mask - 1) {
      const std::size_t index = static_cast<unsigned>(__builtin_ctzll(mask));
      const F32 input = splat<F32>(load<float>(floats + 4 * index));
      const std::byte* weights = call.weights + index * kVectors * V::kBytes;
      asm("" : "+r"(weights));  // An indexed address would cost Intel's cores a second operation for each vector.
      HONE_UNROLL
      for (int vector = 0; vector < kVectors; ++vector)
        sums[vector] = V::in_register(V::multiply_add(input, load<F32>(weights + vector * V::kBytes), sums[vector]));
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
    return {kVectors, find_nonzeros<V>, multiply_sparse<V, kVectors>};
  }
}

}  // namespace hone::cpu
