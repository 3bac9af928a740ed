// What ../winograd_outliers.h finds outliers with, and computes the outputs beside them by.
#pragma once

#include "backends/cpu/ukernels/generic/lanes.h"

namespace hone::cpu {

template <class V>
void find_peaks(const PeakCall& shared) {
  using I32 = typename V::I32;
  const PeakCall call = shared;
  const auto sizes = [](const std::byte* from) HONE_LAMBDA { return load<I32>(from) & 0x7FFFFFFF; };
  const std::ptrdiff_t last = 4 * (call.floats - V::kLanes);
  for (int run = 0; run < call.count; ++run) {
    const std::byte* from = call.runs[run] + call.offset;
    I32 peaks = sizes(from + last);
    std::ptrdiff_t at = 0;
    for (; at + V::kBytes < last; at += 2 * V::kBytes)
      peaks = greater(peaks, greater(sizes(from + at), sizes(from + at + V::kBytes)));
    if (at < last) peaks = greater(peaks, sizes(from + at));
    call.peaks[run] =
        static_cast<std::uint32_t>(across_lanes(peaks, [](I32 a, I32 b) HONE_LAMBDA { return greater(a, b); })[0]);
  }
}

template <class V>
void convolve_pixel(const PixelCall& call) {
  using F32 = typename V::F32;
  constexpr int kChannels = 4;
  const std::ptrdiff_t filter_floats = std::ptrdiff_t{call.rows} * call.row_floats;
  for (int first = 0; first < call.channels; first += kChannels) {
    F32 sums[kChannels] = {};
    for (std::ptrdiff_t row = 0; row < call.rows; ++row) {
      for_each_vector<V::kLanes>(call.row_floats, [&](std::ptrdiff_t start, int count) HONE_LAMBDA {
        const F32 input = load_floats<V>(call.corner + row * call.row_bytes + 4 * start, count);
        HONE_UNROLL
        for (int at = 0; at < kChannels; ++at) {
          const float* filter = call.filters + lesser(first + at, call.channels - 1) * filter_floats;
          sums[at] = V::multiply_add(input, load_floats<V>(filter + row * call.row_floats + start, count), sums[at]);
        }
      });
    }
    for (std::ptrdiff_t channel = first; channel < lesser(first + kChannels, call.channels); ++channel) {
      const float sum = sum_of_lanes(sums[channel - first])[0] + call.bias[channel];
      store(call.output + 4 * channel, lesser(call.clamp.high, greater(call.clamp.low, sum)));
    }
  }
}

}  // namespace hone::cpu
