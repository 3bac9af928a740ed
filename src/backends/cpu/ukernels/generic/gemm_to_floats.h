// The product of bytes with its tiles rescaled from their registers, so that the next tile hides the stores' misses.
#pragma once

#include "backends/cpu/ukernels/generic/dynamic_range.h"
#include "backends/cpu/ukernels/generic/gemm.h"

namespace hone::cpu {

template <class V, int kRows, int kVectors>
struct RescaledSums : TileSums<V, typename V::I32, kRows, kVectors> {
  using F32 = typename V::F32;

  HONE_INLINE void write(const GemmCall& call, std::byte* line) {
    const RescaleCall end = *call.rescaling;
    const auto first = static_cast<int>((line - end.output.data) / end.output.stride);
    for_each_constant<kVectors>([&]<int kVector>() HONE_LAMBDA {
      constexpr int kChannel = kVector * V::kLanes;
      const int count = kVector + 1 < kVectors ? V::kLanes : end.extent.width - kChannel;
      const F32 scales = load<F32>(end.channel_scales + kChannel);
      for_each_constant<kRows>([&]<int kRow>() HONE_LAMBDA {
        finish_total<V>(end, __builtin_convertvector(this->at[kRow][kVector], F32) * scales, first + kRow, kChannel,
                        count);
      });
    });
  }
};

template <class V>
struct RescaledProduct : ByteProduct<V> {
  template <class Vector, int kRows, int kVectors>
  using Sums = RescaledSums<V, kRows, kVectors>;
};

}  // namespace hone::cpu
