// The float product for a few output channels, which would leave a vector of channels mostly empty: the vectors lie
// along each window instead, and their lanes are added at its end.
#pragma once

#include "backends/cpu/ukernels/generic/lanes.h"

namespace hone::cpu {

template <class V, int kPixels, int kChannels>
static HONE_INLINE void dot_tile(const DotCall& call, int first) {
  using F32 = typename V::F32;
  F32 sums[kPixels][kChannels] = {};
  const float* weights = call.weights;
  for (int run = 0; run < call.run_count; ++run) {
    const std::byte* inputs[kPixels];
    HONE_UNROLL
    for (int pixel = 0; pixel < kPixels; ++pixel) inputs[pixel] = call.pixels[first + pixel] + call.run_offsets[run];
    for_each_vector<V::kLanes>(call.run_length, [&](std::ptrdiff_t start, int count) HONE_LAMBDA {
      HONE_UNROLL
      for (int pixel = 0; pixel < kPixels; ++pixel) {
        const F32 input = load_floats<V>(inputs[pixel] + 4 * start, count);
        HONE_UNROLL
        for (int channel = 0; channel < kChannels; ++channel)
          sums[pixel][channel] = V::multiply_add(input, load<F32>(weights + channel * V::kLanes), sums[pixel][channel]);
      }
      weights += kChannels * V::kLanes;
    });
  }
  HONE_UNROLL
  for (int index = 0; index < kPixels * kChannels; ++index) {
    const float sum = sum_of_lanes(sums[index / kChannels][index % kChannels])[0] + call.bias[index % kChannels];
    store(call.output.data + (first + index / kChannels) * call.output.stride + 4 * (index % kChannels),
          lesser(call.clamp.high, greater(call.clamp.low, sum)));
  }
}

template <class V, int kChannels = kMostDotChannels>
void dot_windows(const DotCall& shared) {
  if constexpr (kChannels > 1) {
    if (shared.channels < kChannels) return dot_windows<V, kChannels - 1>(shared);
  }
  constexpr int kPixels = 8 / kChannels;
  const DotCall call = shared;
  int pixel = 0;
  for (; pixel + kPixels <= call.pixel_count; pixel += kPixels) dot_tile<V, kPixels, kChannels>(call, pixel);
  for (; pixel < call.pixel_count; ++pixel) dot_tile<V, 1, kChannels>(call, pixel);
}

}  // namespace hone::cpu
