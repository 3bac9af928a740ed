// 8-bit depthwise convolution on the dot product of four bytes, for a block of channels in one vector.
//
// Four rows of outputs move along together. Each input row under them has one register, whose lanes hold the last four
// bytes of their channel, unsigned and with the newest lowest; so a row of three taps is one product, and of five two.
// The quads of a block are the sums' start and then, for each row, the taps 3 2 1 0 and 4 - - -, or 2 1 0 -.
// At most 11 rows, 11 quads and 4 sums are in registers. Under a dilated window, the rows and columns that go together
// lie as far apart as its taps.
#pragma once

#include "backends/cpu/ukernels/generic/requantize.h"

namespace hone::cpu {

template <class V>
class QuadDepthwise {
 public:
  static void run(const Int8DepthwiseCall& call) {
    if (call.x.taps == 3) return call.x.stride == 1 ? Window<3, 1>::run(call) : Window<3, 2>::run(call);
    return call.x.stride == 1 ? Window<5, 1>::run(call) : Window<5, 2>::run(call);
  }

 private:
  using F32 = typename V::F32;
  using I32 = typename V::I32;
  using Bytes = typename V::QuarterI8;
  static_assert(V::kLanes == kByteBlock);

  template <int kTaps, int kStride>
  struct Window {
    static constexpr int kInputRows = (kQuadRows - 1) * kStride + kTaps;
    static constexpr int kQuadsInRow = kTaps / 4 + 1;
    static constexpr int kQuads = 1 + kTaps * kQuadsInRow;
    /// A block uses a quarter of each line of the cache, which should still be there for the next three.
    static constexpr int kMostColumns = 32 / kStride;

    /// Some columns of kQuadRows rows of outputs, of which `lines` exist.
    struct Strip {
      /// A row of padding is one block, and its mask makes every offset 0.
      const std::byte* rows[kInputRows];
      std::ptrdiff_t masks[kInputRows];
      Bytes padding;
      Target output;
      int lines;
      int first;
      int columns;
    };

    static void run(const Int8DepthwiseCall& call) {
      const int apart = call.y.dilation;
      const std::ptrdiff_t row_bytes = call.x.output_width * call.output.stride;
      Strip strip{.padding = splat<Bytes>(static_cast<std::int8_t>(call.input.zero ^ call.input.flip))};
      for (int top = 0; top < call.y.output_width; top += kQuadRows * apart) {
        for (int y = top; y < lesser(top + apart, call.y.output_width); ++y) {
          strip.lines = lesser((call.y.output_width - y - 1) / apart + 1, kQuadRows);
          strip.output = {call.output.data + y * row_bytes, apart * row_bytes};
          for (int row = 0; row < kInputRows; ++row) {
            const bool is_read = row < (strip.lines - 1) * kStride + kTaps;
            const std::byte* found = is_read ? call.rows[y * kStride + row * apart] : nullptr;
            strip.rows[row] = found != nullptr ? found : reinterpret_cast<const std::byte*>(&strip.padding);
            strip.masks[row] = found != nullptr ? -1 : 0;
          }
          run_strips(call, strip);
        }
      }
    }

    static HONE_INLINE void run_strips(const Int8DepthwiseCall& call, Strip& strip) {
      const bool is_signed = call.scales.rounding != Rounding::kNonNegative;
      const int whole = call.channels & -kByteBlock;
      const int apart = call.x.dilation;
      for (int x = 0; x < lesser(apart, call.x.output_width); ++x) {
        int columns = (call.x.output_width - x - 1) / apart + 1;
        strip.first = x;
        for (int left = (columns + kMostColumns - 1) / kMostColumns; left > 0; --left) {
          strip.columns = columns / left;
          (is_signed ? run_blocks<true, true> : run_blocks<false, true>)(call, strip, 0, whole);
          if (whole < call.channels) run_blocks<true, false>(call, strip, whole, call.channels);
          strip.first += strip.columns * apart;
          columns -= strip.columns;
        }
      }
    }

    template <class QuadOfRow>
    static HONE_INLINE void add_rows(const I32* windows, const QuadOfRow& quad_of, I32* sums) {
      HONE_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        const I32 quad = quad_of(tap);
        HONE_UNROLL
        for (int line = 0; line < kQuadRows; ++line)
          sums[line] = V::dot_int8(sums[line], windows[line * kStride + tap], quad);
      }
    }

    /// The sums of a column whose estimate is in doubt. They wait, since a call would cost the loop its registers.
    struct Doubt {
      I32 sums[kQuadRows];
      std::byte* output;
    };

    template <bool kSigned, bool kIsWhole>
    __attribute__((noinline)) static void run_blocks(const Int8DepthwiseCall& call, const Strip& strip, int channel,
                                                     int end) {
      const std::ptrdiff_t step = call.pixel_stride;
      const int apart = kStride == 1 ? call.x.dilation : 1;
      const std::ptrdiff_t output_step = call.output.stride * apart;
      const auto width = static_cast<unsigned>(call.x.input_width);
      const Extent extent{strip.lines, kIsWhole ? kByteBlock : (end - channel) & (kByteBlock - 1)};
      for (; channel < end; channel += kByteBlock) {
        const I32 flip = splat<I32>((call.input.flip ^ 0x80) & 0xFF);
        const Estimator<V, kSigned> estimator(call.scales, channel);
        I32 quads[kQuads];
        HONE_UNROLL
        for (int index = 0; index < kQuads; ++index)
          quads[index] = load<I32>(call.quads + std::ptrdiff_t{channel} * kQuads + index * kByteBlock);
        const std::int32_t* excess = call.excess != nullptr ? call.excess + std::ptrdiff_t{channel} * kQuads : nullptr;
        if (excess != nullptr && *excess == 0) excess = nullptr;

        I32 windows[kInputRows] = {};
        const auto add_quad = [&](int place, I32* sums) HONE_LAMBDA {
          add_rows(
              windows, [&](int row) HONE_LAMBDA { return quads[place + row * kQuadsInRow]; }, sums);
          if (excess == nullptr) [[likely]]
            return;
          // Or they would be loaded before the loop, for which there are no registers.
          asm volatile("" : "+r"(excess));
          add_rows(
              windows,
              [&](int row) HONE_LAMBDA { return load<I32>(excess + (place + row * kQuadsInRow) * kByteBlock); }, sums);
        };
        int column = strip.first * kStride - call.x.padding;
        const auto advance = [&]() HONE_LAMBDA {
          if (static_cast<unsigned>(column) < width) [[likely]] {
            const std::ptrdiff_t offset = column * step + channel;
            HONE_UNROLL
            for (int row = 0; row < kInputRows; ++row) {
              const auto bytes = load_bytes<Bytes>(strip.rows[row] + (offset & strip.masks[row]), extent.width);
              windows[row] = V::push_bytes(windows[row], bytes, flip);
            }
          } else {
            HONE_UNROLL
            for (I32& window : windows) window = V::push_bytes(window, strip.padding, flip);
          }
          column += apart;
        };
        _Pragma("GCC unroll 1") for (int left = kTaps - kStride; left > 0; --left) advance();

        Doubt doubts[kMostColumns];
        Doubt* next = doubts;
        Target output{strip.output.data + strip.first * call.output.stride + channel, strip.output.stride};
        for (int left = strip.columns; left > 0; --left, output.data += output_step) {
          I32 sums[kQuadRows] = {quads[0], quads[0], quads[0], quads[0]};
          if constexpr (kStride == 2) advance();
          if constexpr (kTaps == 5) add_quad(1, sums);
          advance();
          add_quad(kQuadsInRow, sums);
          F32 reals[kQuadRows][1];
          HONE_UNROLL
          for (int line = 0; line < kQuadRows; ++line) reals[line][0] = __builtin_convertvector(sums[line], F32);
          if (!estimator.write(reals, output, extent)) [[unlikely]]
            *next++ = {{sums[0], sums[1], sums[2], sums[3]}, output.data};
        }
        while (next != doubts) settle(call, *--next, channel, strip.output.stride, extent);
      }
    }

    __attribute__((noinline)) static void settle(const Int8DepthwiseCall& call, Doubt& doubt, int channel,
                                                 std::ptrdiff_t stride, Extent extent) {
      using U32 = typename V::U32;
      for (I32& sum : doubt.sums) sum = as<I32>(as<U32>(sum) + load<U32>(call.bias + channel));
      requantize_exactly<V>(call.scales, channel, {reinterpret_cast<const std::byte*>(doubt.sums), V::kBytes},
                            {doubt.output, stride}, extent);
    }
  };
};

}  // namespace hone::cpu
