// 8-bit depthwise convolution, from bytes to bytes; Int8DepthwiseCall gives the layout.
//
// A block of channels at a time is widened to floats into a ring of padded rows. Floats hold the sums exactly, and a
// fused multiply-add is cheaper than any integer product by channel. A tile's sums are requantised from its registers.
#pragma once

#include "backends/cpu/ukernels/generic/requantize.h"

namespace hone::cpu {

template <class V>
class Int8Depthwise {
 public:
  using F32 = typename V::F32;
  static constexpr int kVectors = kByteBlock / V::kLanes;
  static constexpr std::ptrdiff_t kPixelBytes = 4 * kByteBlock;
  /// Eight sums hide the latency of two multipliers.
  static constexpr int kOutputs = kInt8DepthwiseTile / kVectors;
  using Sums = F32[kOutputs][kVectors];

  static void run(const Int8DepthwiseCall& call) {
    if (call.x.output_width == 1) return run_column(call);
    return call.scales.rounding == Rounding::kNonNegative ? run_blocks<false>(call) : run_blocks<true>(call);
  }

 private:
  template <bool kFlips>
  static HONE_INLINE void widen_pixel(const std::byte* from, std::byte* to) {
    HONE_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      const auto lanes = load_widened<V>(from + vector * V::kLanes, V::kLanes, kFlips ? -128 : 0);
      store(to + vector * V::kBytes, __builtin_convertvector(lanes, F32));
    }
  }

  static HONE_INLINE void widen_row(const Int8DepthwiseCall& call, const std::byte* from, std::byte* to, int count) {
    const std::ptrdiff_t stride = call.pixel_stride;
    std::byte* const end = to + call.x.input_width * kPixelBytes;
    if (count >= kByteBlock && call.input.flip == 0) {
      _Pragma("GCC unroll 2") for (; to < end; to += kPixelBytes, from += stride) widen_pixel<false>(from, to);
    } else if (count >= kByteBlock) {
      for (; to < end; to += kPixelBytes, from += stride) widen_pixel<true>(from, to);
    } else {
      for (; to < end; to += kPixelBytes, from += stride) {
        HONE_UNROLL
        for (int vector = 0; vector < kVectors; ++vector) {
          if (vector * V::kLanes >= count) break;
          const auto lanes = load_widened<V>(from + vector * V::kLanes, count - vector * V::kLanes, call.input.flip);
          store(to + vector * V::kBytes, __builtin_convertvector(lanes, F32));
        }
      }
    }
  }

  /// With a stride and dilation of 1, each input is loaded once for all of its taps.
  template <int kTaps>
  static HONE_INLINE void slide(const std::byte* row, const float* taps, Sums& sums) {
    HONE_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      F32 weights[kTaps];
      HONE_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) weights[tap] = load<F32>(taps + tap * kByteBlock + vector * V::kLanes);
      HONE_UNROLL
      for (int column = 0; column < kOutputs + kTaps - 1; ++column) {
        const F32 input = V::in_register(load<F32>(row + column * kPixelBytes + vector * V::kBytes));
        HONE_UNROLL
        for (int output = 0; output < kOutputs; ++output) {
          if (column >= output && column - output < kTaps)
            sums[output][vector] = V::dot_float(sums[output][vector], input, weights[column - output]);
        }
      }
    }
  }

  static HONE_INLINE void add_tap(const std::byte* pixel, std::ptrdiff_t step, const float* tap, Sums& sums) {
    HONE_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      const F32 weight = load<F32>(tap + vector * V::kLanes);
      HONE_UNROLL
      for (int output = 0; output < kOutputs; ++output) {
        const F32 input = load<F32>(pixel + output * step + vector * V::kBytes);
        sums[output][vector] = V::in_register(V::multiply_add(input, weight, sums[output][vector]));
      }
    }
  }

  /// The sums of the tile at `x`, under `rows`. kTaps is the width of a window that slides, or 0 for any window.
  template <int kTaps>
  static HONE_INLINE void sum_tile(const Int8DepthwiseCall& call, std::byte* const* rows, std::ptrdiff_t x,
                                   const float* weights, Sums& sums) {
    HONE_UNROLL
    for (int index = 0; index < kOutputs * kVectors; ++index) sums[index / kVectors][index % kVectors] = F32{};
    const std::ptrdiff_t step = kTaps > 0 ? kPixelBytes : kPixelBytes * call.x.stride;
    std::byte* const* end = rows + std::ptrdiff_t{call.y.taps} * call.y.dilation;
    do {
      const std::byte* row = *rows + x * step;
      asm("" : "+r"(row));  // Or each column's offset would be given a register.
      if constexpr (kTaps > 0) {
        slide<kTaps>(row, weights, sums);
        weights += kTaps * kByteBlock;
      } else {
        int tap = 0;
        do {
          add_tap(row, step, weights, sums);
          row += call.x.dilation * kPixelBytes;
          weights += kByteBlock;
        } while (++tap < call.x.taps);
      }
    } while ((rows += call.y.dilation) != end);
  }

  /// One row of a block of channels.
  struct Row {
    std::byte* const* inputs;
    const float* weights;
    std::byte* output;
    int channel;
    int count;
  };

  /// Stops at the first tile in doubt, and returns its place. It makes no call, which would cost the sums their
  /// registers.
  template <int kTaps, bool kSigned, bool kIsWhole>
  __attribute__((noinline)) static int estimate_tiles(const Int8DepthwiseCall& call, const Row& row, int x,
                                                      const Estimator<V, kSigned>& estimator) {
    const int width = call.x.output_width;
    Target output{row.output + x * call.output.stride, call.output.stride};
    for (; x < width; x += kOutputs, output.data += kOutputs * output.stride) {
      Sums sums;
      sum_tile<kTaps>(call, row.inputs, x, row.weights, sums);
      if (!estimator.write(sums, output, {width - x, kIsWhole ? kByteBlock : row.count})) break;
    }
    return x;
  }

  template <int kLines>
  static HONE_INLINE void write_exactly(const Int8DepthwiseCall& call, const F32 (&sums)[kLines][kVectors], int channel,
                                        Target output, Extent extent) {
    using U32 = typename V::U32;
    U32 integers[kLines * kVectors];
    HONE_UNROLL
    for (int index = 0; index < kLines * kVectors; ++index) {
      integers[index] = as<U32>(__builtin_convertvector(sums[index / kVectors][index % kVectors], typename V::I32)) +
                        load<U32>(call.bias + channel + index % kVectors * V::kLanes);
    }
    requantize_exactly<V>(call.scales, channel, {reinterpret_cast<const std::byte*>(integers), kPixelBytes}, output,
                          extent);
  }

  __attribute__((noinline)) static void redo_tile(const Int8DepthwiseCall& call, const Row& row, int x) {
    Sums sums;
    sum_tile<0>(call, row.inputs, x, row.weights, sums);
    write_exactly(call, sums, row.channel, {row.output + x * call.output.stride, call.output.stride},
                  {lesser(call.x.output_width - x, kOutputs), row.count});
  }

  /// Few taps would meet an input twice, so the bytes are widened as they are needed.
  __attribute__((noinline)) static void run_column(const Int8DepthwiseCall& call) {
    const F32 zero = splat<F32>(static_cast<float>(call.input.zero));
    for_each_vector<kByteBlock>(call.channels, [&](std::ptrdiff_t channel, int count) HONE_LAMBDA {
      const Estimator<V, true> estimator(call.scales, static_cast<int>(channel));
      Target output{call.output.data + channel, call.output.stride};
      for (int y = 0; y < call.y.output_width; ++y, output.data += output.stride) {
        F32 sums[1][kVectors] = {};
        const float* weights = call.weights + channel * call.y.taps * call.x.taps;
        for (int tap_row = 0; tap_row < call.y.taps; ++tap_row) {
          const std::byte* row = call.rows[y * call.y.stride + tap_row * call.y.dilation];
          for (int tap = 0; tap < call.x.taps; ++tap, weights += kByteBlock) {
            const int column = tap * call.x.dilation - call.x.padding;
            const bool is_inside = row != nullptr && column >= 0 && column < call.x.input_width;
            HONE_UNROLL
            for (int vector = 0; vector < kVectors; ++vector) {
              const int start = vector * V::kLanes;
              F32 input = zero;
              if (is_inside && start < count) {
                const std::byte* from = row + column * call.pixel_stride + channel + start;
                input = __builtin_convertvector(load_widened<V>(from, count - start, call.input.flip), F32);
              }
              sums[0][vector] = V::multiply_add(input, load<F32>(weights + start), sums[0][vector]);
            }
          }
        }
        if (!estimator.write(sums, output, {1, count}))
          write_exactly(call, sums, static_cast<int>(channel), output, {1, count});
      }
    });
  }

  template <bool kSigned>
  static void run_blocks(const Int8DepthwiseCall& call) {
    const int taps = call.x.stride == 1 && call.x.dilation == 1 ? call.x.taps : 0;
    const auto whole = taps == 3   ? estimate_tiles<3, kSigned, true>
                       : taps == 5 ? estimate_tiles<5, kSigned, true>
                                   : estimate_tiles<0, kSigned, true>;
    const int reach = (call.y.taps - 1) * call.y.dilation;
    for (int channel = 0; channel < call.channels; channel += kByteBlock) {
      const Estimator<V, kSigned> estimator(call.scales, channel);
      Row row{call.ring, call.weights + std::ptrdiff_t{channel} * call.y.taps * call.x.taps, call.output.data + channel,
              channel, lesser(call.channels - channel, kByteBlock)};
      const auto estimate = row.count == kByteBlock ? whole : estimate_tiles<0, kSigned, false>;
      int widened = 0;
      for (int y = 0, top = 0; y < call.y.output_width; ++y, top += call.y.stride) {
        for (widened = greater(widened, top); widened <= top + reach; ++widened) {
          if (call.rows[widened] == nullptr) continue;
          widen_row(call, call.rows[widened] + channel, call.ring[widened] + call.x.padding * kPixelBytes, row.count);
        }
        row.inputs = call.ring + top;
        for (int x = 0; (x = estimate(call, row, x, estimator)) < call.x.output_width; x += kOutputs)
          redo_tile(call, row, x);
        row.output += call.x.output_width * call.output.stride;
      }
    }
  }
};

}  // namespace hone::cpu
