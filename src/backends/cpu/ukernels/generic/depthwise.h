// Depthwise convolution on floats, a row at a time; DepthwiseCall gives the layout.
//
// The common windows slide along the row: a tile of up to 8 outputs loads each input vector once for each row of
// taps, and holds 8 sums, one row of weights and the input.
#pragma once

#include "backends/cpu/ukernels/generic/vector.h"

namespace hone::cpu {

inline constexpr int kDepthwiseTile = 8;

/// Only the outer kTaps / 2 columns at each end of a tile are tested for padding.
template <class V, int kTaps, int kStride, int kOutputs>
static HONE_INLINE void slide_taps(const std::byte* row, std::ptrdiff_t pixel_stride, int first_column, int width,
                                   const float* taps, typename V::F32* sums) {
  using F32 = typename V::F32;
  constexpr int kColumns = (kOutputs - 1) * kStride + kTaps;
  F32 weights[kTaps];
  HONE_UNROLL
  for (int tap = 0; tap < kTaps; ++tap) weights[tap] = load<F32>(taps + tap * V::kLanes);
  std::ptrdiff_t offset = first_column * pixel_stride;
  HONE_UNROLL
  for (int column = 0; column < kColumns; ++column, offset += pixel_stride) {
    asm("" : "+r"(offset));  // Or each column's offset would be kept, on the stack.
    if (column < kTaps / 2 && first_column + column < 0) continue;
    if (column >= kColumns - kTaps / 2 && first_column + column >= width) continue;
    const F32 input = V::in_register(load<F32>(row + offset));
    HONE_UNROLL
    for (int output = 0; output < kOutputs; ++output) {
      const int tap = column - output * kStride;
      if (tap >= 0 && tap < kTaps) sums[output] = V::dot_float(sums[output], input, weights[tap]);
    }
  }
}

template <class V, int kTaps, int kStride, int kOutputs = kDepthwiseTile>
__attribute__((noinline)) void depthwise_tiles(const DepthwiseCall& shared, int outputs, int first, int tiles) {
  if constexpr (kOutputs > 1) {
    if (outputs < kOutputs) return depthwise_tiles<V, kTaps, kStride, kOutputs - 1>(shared, outputs, first, tiles);
  }
  using F32 = typename V::F32;
  const DepthwiseCall call = shared;
  const Clamp<V> clamp(call.clamp);
  const bool clamps = call.clamp.low > -__builtin_inff();
  const std::ptrdiff_t last = std::ptrdiff_t{4} * (call.channels - V::kLanes);
  for (int x = first; x < first + tiles * kOutputs; x += kOutputs) {
    const float* weights = call.weights;
    for (std::ptrdiff_t channel = 0; channel < last + V::kBytes; channel += V::kBytes) {
      if (channel > last) {
        channel = last;
        weights = call.last_weights;
      }
      F32 sums[kOutputs];
      HONE_UNROLL
      for (int output = 0; output < kOutputs; ++output) sums[output] = load<F32>(weights);
      weights += V::kLanes;
      for (int row = 0; row < call.row_count; ++row, weights += kTaps * V::kLanes) {
        if (call.rows[row] == nullptr) continue;
        slide_taps<V, kTaps, kStride, kOutputs>(call.rows[row] + channel, call.pixel_stride,
                                                x * kStride - call.window.padding, call.window.input_width, weights,
                                                sums);
      }
      if (clamps) {
        HONE_UNROLL
        for (int output = 0; output < kOutputs; ++output) sums[output] = clamp(sums[output]);
      }
      std::byte* target = call.output.data + x * call.output.stride + channel;
      HONE_UNROLL
      for (int output = 0; output < kOutputs; ++output, target += call.output.stride) {
        asm("" : "+r"(target));
        store(target, sums[output]);
      }
    }
  }
}

/// False unless the window is of this kind.
template <class V, int kTaps, int kStride>
bool slide_depthwise(const DepthwiseCall& call) {
  const RowWindow& window = call.window;
  const int padding_after = (window.output_width - 1) * kStride + kTaps - window.padding - window.input_width;
  if (window.taps != kTaps || window.stride != kStride || window.dilation != 1) return false;
  if (window.padding > kTaps / 2 || padding_after > kTaps / 2) return false;
  const int tiles = (window.output_width + kDepthwiseTile - 1) / kDepthwiseTile;
  const int outputs = window.output_width / tiles;
  const int wider = window.output_width % tiles;
  if (wider > 0) depthwise_tiles<V, kTaps, kStride>(call, outputs + 1, 0, wider);
  depthwise_tiles<V, kTaps, kStride>(call, outputs, wider * (outputs + 1), tiles - wider);
  return true;
}

/// A whole tile from `x` on, of any window, for one vector of channels.
template <class V>
static HONE_INLINE void depthwise_any_tile(const DepthwiseCall& call, int x, std::ptrdiff_t channel,
                                           const float* weights) {
  using F32 = typename V::F32;
  const RowWindow& window = call.window;
  const std::ptrdiff_t step = window.stride * call.pixel_stride;
  F32 sums[kDepthwiseTile];
  HONE_UNROLL
  for (F32& sum : sums) sum = load<F32>(weights);
  for (int row = 0; row < call.row_count; ++row, weights += window.taps * V::kLanes) {
    if (call.rows[row] == nullptr) continue;
    int first = x * window.stride - window.padding;
    for (int tap = 0; tap < window.taps; ++tap, first += window.dilation) {
      const F32 weight = load<F32>(weights + (tap + 1) * V::kLanes);
      const auto add_tap = [&](bool is_inside) HONE_LAMBDA {
        std::ptrdiff_t offset = first * call.pixel_stride + 4 * channel;
        HONE_UNROLL
        for (int output = 0; output < kDepthwiseTile; ++output, offset += step) {
          const int column = first + output * window.stride;
          if (is_inside || (column >= 0 && column < window.input_width))
            sums[output] = V::multiply_add(load<F32>(call.rows[row] + offset), weight, sums[output]);
        }
      };
      if (first >= 0 && first + (kDepthwiseTile - 1) * window.stride < window.input_width) {
        add_tap(true);
      } else {
        add_tap(false);
      }
    }
  }
  const Clamp<V> clamp(call.clamp);
  HONE_UNROLL
  for (int output = 0; output < kDepthwiseTile; ++output)
    store(call.output.data + (x + output) * call.output.stride + 4 * channel, clamp(sums[output]));
}

/// The last tile and the last vector overlap those before them.
template <class V>
__attribute__((noinline)) void depthwise_any_tiles(const DepthwiseCall& shared) {
  const DepthwiseCall call = shared;
  const std::ptrdiff_t rows_per_vector = std::ptrdiff_t{call.row_count} * call.window.taps + 1;
  const int last = call.channels - V::kLanes;
  for (int x = 0; x < call.window.output_width; x += kDepthwiseTile) {
    for (int channel = 0; channel < call.channels; channel += V::kLanes) {
      depthwise_any_tile<V>(call, lesser(x, call.window.output_width - kDepthwiseTile), lesser(channel, last),
                            channel > last ? call.last_weights : call.weights + channel * rows_per_vector);
    }
  }
}

/// One output pixel of any window, for kVectors vectors of channels, of which the last has `count`.
template <class V, int kVectors>
static HONE_INLINE void depthwise_pixel(const DepthwiseCall& call, int x, std::ptrdiff_t channel, int count) {
  using F32 = typename V::F32;
  const RowWindow& window = call.window;
  const std::ptrdiff_t rows_per_vector = std::ptrdiff_t{call.row_count} * window.taps + 1;
  const float* weights = call.weights + channel * rows_per_vector;
  F32 sums[kVectors];
  HONE_UNROLL
  for (int vector = 0; vector < kVectors; ++vector)
    sums[vector] = load<F32>(weights + vector * rows_per_vector * V::kLanes);
  for (int row = 0; row < call.row_count; ++row) {
    if (call.rows[row] == nullptr) continue;
    for (int tap = 0; tap < window.taps; ++tap) {
      const int column = x * window.stride - window.padding + tap * window.dilation;
      if (column < 0 || column >= window.input_width) continue;
      const std::byte* input = call.rows[row] + column * call.pixel_stride + channel * 4;
      HONE_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) {
        const auto weight = load<F32>(weights + (vector * rows_per_vector + 1 + row * window.taps + tap) * V::kLanes);
        sums[vector] = V::multiply_add(load_floats<V>(input + vector * V::kBytes, count), weight, sums[vector]);
      }
    }
  }
  const Clamp<V> clamp(call.clamp);
  std::byte* output = call.output.data + x * call.output.stride + channel * 4;
  HONE_UNROLL
  for (int vector = 0; vector < kVectors; ++vector)
    store_floats<V>(output + vector * V::kBytes, clamp(sums[vector]), count);
}

template <class V>
void depthwise(const DepthwiseCall& call) {
  if (call.channels >= V::kLanes && (slide_depthwise<V, 3, 1>(call) || slide_depthwise<V, 3, 2>(call) ||
                                     slide_depthwise<V, 5, 1>(call) || slide_depthwise<V, 5, 2>(call)))
    return;
  if (call.channels >= V::kLanes && call.window.output_width >= kDepthwiseTile) return depthwise_any_tiles<V>(call);
  for (int x = 0; x < call.window.output_width; ++x) {
    int channel = 0;
    for (; channel + 4 * V::kLanes <= call.channels; channel += 4 * V::kLanes)
      depthwise_pixel<V, 4>(call, x, channel, V::kLanes);
    for (; channel < call.channels; channel += V::kLanes)
      depthwise_pixel<V, 1>(call, x, channel, call.channels - channel);
  }
}

}  // namespace hone::cpu
