// Pools and sums over pixels. A reducer takes kStep channels at once, in up to four registers.
#pragma once

#include "backends/cpu/isa/vector.h"

namespace hone::cpu {

template <class V, bool kAverages>
struct FloatReducer {
  using F32 = typename V::F32;
  static constexpr int kStep = 4 * V::kLanes;
  static constexpr int kElementBytes = 4;

  HONE_INLINE explicit FloatReducer(std::int8_t /*flip*/) {
    HONE_UNROLL
    for (F32& value : values) value = splat<F32>(kAverages ? 0.0F : -__FLT_MAX__);
  }

  HONE_INLINE void add(const std::byte* pixel, int count) {
    HONE_UNROLL
    for (int part = 0; part < 4; ++part) {
      if (part * V::kLanes >= count) break;
      const F32 input = load_floats<V>(pixel + part * V::kBytes, count - part * V::kLanes);
      values[part] = kAverages ? values[part] + input : V::max(input, values[part]);
    }
  }

  HONE_INLINE void finish(const PoolCall& call, int cells, std::byte* output, int count) const {
    const Clamp<V> clamp(call.clamp);
    HONE_UNROLL
    for (int part = 0; part < 4; ++part) {
      if (part * V::kLanes >= count) break;
      const F32 result = kAverages ? values[part] * (1 / static_cast<float>(cells)) : values[part];
      store_floats<V>(output + part * V::kBytes, clamp(result), count - part * V::kLanes);
    }
  }

  F32 values[4];
};

template <class V>
struct ByteMaximum {
  using I8 = typename V::I8;
  static constexpr int kStep = V::kBytes;
  static constexpr int kElementBytes = 1;

  HONE_INLINE explicit ByteMaximum(std::int8_t stored_flip)
      : flip(splat<I8>(stored_flip)), value(splat<I8>(std::int8_t{-128})) {}
  HONE_INLINE void add(const std::byte* pixel, int count) {
    value = greater<I8>(value, load_bytes<I8>(pixel, count) ^ flip);
  }
  HONE_INLINE void finish(const PoolCall& call, int /*cells*/, std::byte* output, int count) const {
    store_bytes(output, ByteFinish<V>(call.bytes)(value), count);
  }

  I8 flip;
  I8 value;
};

template <class V>
struct ByteAverage {
  using I32 = typename V::I32;
  using F32 = typename V::F32;
  static constexpr int kStep = V::kBytes;
  static constexpr int kElementBytes = 1;

  HONE_INLINE explicit ByteAverage(std::int8_t stored_flip) : flip(stored_flip) {}

  HONE_INLINE void add(const std::byte* pixel, int count) {
    HONE_UNROLL
    for (int part = 0; part < 4; ++part) {
      if (part * V::kLanes >= count) break;
      values[part] += load_widened<V>(pixel + part * V::kLanes, count - part * V::kLanes, flip);
    }
  }

  /// Halves round away from the stored zero, so UINT8 goes back to its own values first. The nudge is a half and a
  /// little more: less than any real distance from a tie, and more than the error of the floats.
  HONE_INLINE void finish(const PoolCall& call, int cells, std::byte* output, int count) const {
    const float reciprocal = 1 / static_cast<float>(cells);
    const F32 nudge = splat<F32>(0.5F + 0.25F * reciprocal);
    const auto divide = [&](I32 sum) HONE_LAMBDA {
      const F32 mean = __builtin_convertvector(sum - flip * cells, F32) * reciprocal;
      return __builtin_convertvector(mean + (mean < 0 ? -nudge : nudge), I32) + static_cast<std::int32_t>(flip);
    };
    const auto bytes = V::narrow(divide(values[0]), divide(values[1]), divide(values[2]), divide(values[3]));
    store_bytes(output, ByteFinish<V>(call.bytes)(bytes), count);
  }

  std::int8_t flip;
  I32 values[4] = {};
};

template <class Reducer>
void pool(const PoolCall& shared) {
  const PoolCall call = shared;
  const RowWindow& window = call.window;
  for (int x = 0; x < window.output_width; ++x) {
    const int begin = greater(x * window.stride - window.padding, 0);
    const int end = lesser(x * window.stride - window.padding + window.taps, window.input_width);
    for_each_vector<Reducer::kStep>(call.channels, [&](std::ptrdiff_t channel, int count) HONE_LAMBDA {
      const std::ptrdiff_t offset = channel * Reducer::kElementBytes;
      Reducer reducer(call.bytes.flip);
      for (int row = 0; row < call.row_count; ++row) {
        for (int column = begin; column < end; ++column)
          reducer.add(call.rows[row] + column * call.pixel_stride + offset, count);
      }
      reducer.finish(call, call.row_count * (end - begin), call.output.data + x * call.output.stride + offset, count);
    });
  }
}

/// Lines are taken in blocks, which stay in the cache while their channels are walked, and keep float sums accurate.
template <class V, class Reducer, class Vector, class Sum>
static HONE_INLINE void sum_lines(Source source, Extent extent, std::int8_t flip, Sum* sums) {
  constexpr int kBlockLines = 64;
  for (int first = 0; first < extent.lines; first += kBlockLines) {
    const int last = lesser(first + kBlockLines, extent.lines);
    for_each_vector<Reducer::kStep>(extent.width, [&](std::ptrdiff_t channel, int count) HONE_LAMBDA {
      Reducer reducer(flip);
      for (int line = first; line < last; ++line)
        reducer.add(source.data + line * source.stride + channel * Reducer::kElementBytes, count);
      HONE_UNROLL
      for (int part = 0; part < 4; ++part) {
        Sum* total = sums + channel + part * V::kLanes;
        if (part * V::kLanes < count) store(total, load<Vector>(total) + reducer.values[part]);
      }
    });
  }
}

template <class V>
void sum_float_lines(Source source, Extent extent, float* sums) {
  sum_lines<V, FloatReducer<V, true>, typename V::F32>(source, extent, 0, sums);
}

template <class V>
void sum_byte_lines(Source source, Extent extent, std::int8_t flip, std::int32_t* sums) {
  sum_lines<V, ByteAverage<V>, typename V::I32>(source, extent, flip, sums);
}

}  // namespace hone::cpu
