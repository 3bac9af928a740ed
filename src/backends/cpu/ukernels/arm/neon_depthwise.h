// 8-bit depthwise convolution on Arm, for square windows of 3 or 5 taps; other windows take the way through floats.
//
// The bytes are read where they lie. A tile is four outputs by eight channels, so 8 sums. It loads each column of its
// inputs once, and an `Arithmetic` arranges that column and adds it to each output whose window it is in:
//
//   kLeastWeight                    it is exact for INT8 weights from this up
//   Column<kTaps>                   a column in the form that its instructions take,
//   arrange(), arrange_weights()    which these make of bytes and of int16
//   add(sums, inputs, weights)
#pragma once

#include <type_traits>

#include "backends/cpu/ukernels/arm/neon_requantize.h"

namespace hone::cpu {

/// The kernel for any window, which neon.cc instantiates.
void depthwise_int8_in_floats(const Int8DepthwiseCall& call);

/// For any weights, such as UINT8's once their zero point is taken off.
template <class V>
struct WideTaps {
  template <int kTaps>
  struct Column {
    int16x8_t taps[kTaps];
  };

  template <int kTaps>
  static HONE_INLINE Column<kTaps> arrange(const int8x8_t (&taps)[kTaps]) {
    Column<kTaps> column;
    HONE_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) column.taps[tap] = vmovl_s8(taps[tap]);
    return column;
  }

  template <int kTaps>
  static HONE_INLINE Column<kTaps> arrange_weights(const int16x8_t (&taps)[kTaps]) {
    return load<Column<kTaps>>(taps);
  }

  template <int kTaps>
  static HONE_INLINE void add(typename V::I32* sums, const Column<kTaps>& inputs, const Column<kTaps>& weights) {
    HONE_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) {
      asm("smlal %0.4s, %2.4h, %3.4h\n\tsmlal2 %1.4s, %2.8h, %3.8h"
          : "+&w"(sums[0]), "+w"(sums[1])
          : "w"(inputs.taps[tap]), "w"(weights.taps[tap]));
    }
  }
};

/// Two products share an int16, which halves the work of the one multiplier that the large cores have for integers.
template <class V>
struct PairedTaps {
  /// Two products of -128 and -128 would overflow.
  static constexpr int kLeastWeight = -127;

  template <int kTaps>
  struct Column {
    int8x8_t taps[kTaps];
  };

  template <int kTaps>
  static HONE_INLINE Column<kTaps> arrange(const int8x8_t (&taps)[kTaps]) {
    Column<kTaps> column;
    HONE_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) column.taps[tap] = taps[tap];
    return column;
  }

  template <int kTaps>
  static HONE_INLINE Column<kTaps> arrange_weights(const int16x8_t (&taps)[kTaps]) {
    Column<kTaps> column;
    HONE_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) column.taps[tap] = vmovn_s16(taps[tap]);
    return column;
  }

  template <int kTaps>
  static HONE_INLINE void add(typename V::I32* sums, const Column<kTaps>& inputs, const Column<kTaps>& weights) {
    int16x8_t pairs[(kTaps + 1) / 2];
    HONE_UNROLL
    for (int tap = 0; tap < kTaps; tap += 2)
      pairs[tap / 2] = V::in_register(vmull_s8(inputs.taps[tap], weights.taps[tap]));
    HONE_UNROLL
    for (int tap = 1; tap < kTaps; tap += 2)
      pairs[tap / 2] = vmlal_s8(pairs[tap / 2], inputs.taps[tap], weights.taps[tap]);
    HONE_UNROLL
    for (int pair = kTaps / 2; pair >= 0; --pair) {
      asm("saddw %0.4s, %0.4s, %2.4h\n\tsaddw2 %1.4s, %1.4s, %2.8h" : "+&w"(sums[0]), "+w"(sums[1]) : "w"(pairs[pair]));
    }
  }
};

/// `Narrow` is the arithmetic for INT8 inputs, if it can take the weights.
template <class V, class Narrow>
class OctetDepthwise {
 public:
  static void run(const Int8DepthwiseCall& call) {
    const bool fits = call.channels % kOctet == 0 && call.x.taps == call.y.taps && call.x.dilation == 1;
    if (fits && (run_if<3, 1>(call) || run_if<3, 2>(call) || run_if<5, 1>(call) || run_if<5, 2>(call))) return;
    depthwise_int8_in_floats(call);
  }

 private:
  using I32 = typename V::I32;
  static constexpr int kOutputs = 4;
  /// The channels that are done row by row together: a line of the cache.
  static constexpr int kChunk = 64;

  template <int kTaps, int kStride>
  static bool run_if(const Int8DepthwiseCall& call) {
    if (call.x.taps != kTaps || call.x.stride != kStride) return false;
    for (int first = 0; first < call.channels; first += kChunk) {
      const int octets = lesser(call.channels - first, kChunk) / kOctet;
      int16x8_t weights[kChunk / kOctet][kTaps][kTaps];  // By octet, column and row.
      int16x8_t least{};
      int16x8_t most{};
      for (int octet = 0; octet < octets; ++octet) {
        const std::ptrdiff_t channel = first + octet * kOctet;
        const float* from = call.weights + channel / kByteBlock * kByteBlock * kTaps * kTaps + channel % kByteBlock;
        for (int tap = 0; tap < kTaps * kTaps; ++tap, from += kByteBlock) {
          const int16x8_t weight =
              V::narrow_to_int16(vcvtq_s32_f32(vld1q_f32(from)), vcvtq_s32_f32(vld1q_f32(from + 4)));
          weights[octet][tap % kTaps][tap / kTaps] = weight;
          least = vminq_s16(least, weight);
          most = vmaxq_s16(most, weight);
        }
      }
      if (call.input.flip == 0 && vminvq_s16(least) >= Narrow::kLeastWeight && vmaxvq_s16(most) <= 127) {
        run_chunk<Narrow, kTaps, kStride>(call, first, octets, weights);
      } else {
        run_chunk<WideTaps<V>, kTaps, kStride>(call, first, octets, weights);
      }
    }
    return true;
  }

  template <class Arithmetic, int kTaps, int kStride>
  static void run_chunk(const Int8DepthwiseCall& call, int first, int octets,
                        const int16x8_t (*weights)[kTaps][kTaps]) {
    typename Arithmetic::template Column<kTaps> columns[kChunk / kOctet][kTaps];
    for (int octet = 0; octet < octets; ++octet) {
      for (int column = 0; column < kTaps; ++column)
        columns[octet][column] = Arithmetic::arrange_weights(weights[octet][column]);
    }
    for (int y = 0; y < call.y.output_width; ++y) {
      for (int octet = 0; octet < octets; ++octet)
        run_row<Arithmetic, kTaps, kStride>(call, y, first + octet * kOctet, columns[octet]);
    }
  }

  template <class Arithmetic, int kTaps, int kStride>
  __attribute__((noinline)) static void run_row(const Int8DepthwiseCall& call, int y, int channel,
                                                const typename Arithmetic::template Column<kTaps>* weights) {
    constexpr int kColumns = (kOutputs - 1) * kStride + kTaps;
    const int8x8_t padding = vdup_n_s8(static_cast<std::int8_t>(call.input.zero ^ call.input.flip));
    const int8x8_t flip = vdup_n_s8(call.input.flip);
    const int8x8_t stored_padding = padding;
    // A row of padding is one octet, which is read again and again.
    const std::byte* rows[kTaps];
    std::ptrdiff_t steps[kTaps];
    HONE_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) {
      const std::byte* row = call.rows[y * call.y.stride + tap * call.y.dilation];
      rows[tap] = row != nullptr ? row + channel : reinterpret_cast<const std::byte*>(&stored_padding);
      steps[tap] = row != nullptr ? call.pixel_stride : 0;
    }

    const OctetScale<V> scale(call.scales, channel);
    const I32 bias[2] = {vld1q_s32(call.bias + channel), vld1q_s32(call.bias + channel + V::kLanes)};
    const auto width = static_cast<std::size_t>(call.x.input_width);
    Target output{call.output.data + std::ptrdiff_t{y} * call.x.output_width * call.output.stride + channel,
                  call.output.stride};
    std::ptrdiff_t left_edge = -call.x.padding;
    for (int left = call.x.output_width; left > 0; left -= kOutputs, left_edge += kOutputs * kStride) {
      if constexpr (kTaps > 3) asm volatile("" : "+r"(weights));  // Or they would all be copied to the stack first.
      I32 sums[kOutputs][2];
      HONE_UNROLL
      for (int index = 0; index < 2 * kOutputs; ++index) sums[index / 2][index % 2] = bias[index % 2];
      const std::byte* next[kTaps];
      HONE_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) next[tap] = rows[tap] + greater(left_edge, std::ptrdiff_t{0}) * steps[tap];
      HONE_UNROLL
      for (int column = 0; column < kColumns; ++column) {
        int8x8_t taps[kTaps];
        if (static_cast<std::size_t>(left_edge + column) < width) [[likely]] {
          HONE_UNROLL
          for (int tap = 0; tap < kTaps; ++tap)
            asm volatile("ld1 {%0.8b}, [%1], %2"
                         : "=w"(taps[tap]), "+r"(next[tap])
                         : "r"(steps[tap]), "m"(stored_padding));
        } else {
          HONE_UNROLL
          for (int tap = 0; tap < kTaps; ++tap) taps[tap] = padding;
        }
        if constexpr (std::is_same_v<Arithmetic, WideTaps<V>>) {
          HONE_UNROLL
          for (int tap = 0; tap < kTaps; ++tap) taps[tap] ^= flip;
        }
        const auto inputs = Arithmetic::arrange(taps);
        HONE_UNROLL
        for (int index = 0; index < kOutputs; ++index) {
          const int tap = column - index * kStride;
          if (tap >= 0 && tap < kTaps) Arithmetic::add(sums[index], inputs, weights[tap]);
        }
      }
      scale.write(sums, output, {left, kOctet});
      output.data += kOutputs * output.stride;
    }
  }
};

}  // namespace hone::cpu
