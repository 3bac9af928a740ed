// Pools, with up to four registers of channels at once.
#pragma once

#include "backends/cpu/ukernels/generic/vector.h"

namespace hone::cpu {

/// A row of kParts vectors of channels. The last starts `last` bytes after the first, and so may overlap another. With
/// kIsShort there are fewer channels than one vector has lanes.
template <class V, bool kIsAverage, int kParts, bool kIsShort = false>
void pool_vectors(const PoolCall& shared, std::ptrdiff_t first, std::ptrdiff_t last) {
  using F32 = typename V::F32;
  const PoolCall call = shared;
  const RowWindow& window = call.window;
  const Clamp<V> clamp(call.clamp);
  const int count = kIsShort ? call.channels : V::kLanes;
  const auto offset = [&](int part) HONE_LAMBDA { return first + (part + 1 < kParts ? part * V::kBytes : last); };
  for (int x = 0; x < window.output_width; ++x) {
    const int begin = greater(x * window.stride - window.padding, 0);
    const int end = lesser(x * window.stride - window.padding + window.taps, window.input_width);
    F32 values[kParts];
    HONE_UNROLL
    for (F32& value : values) value = splat<F32>(kIsAverage ? 0.0F : -__FLT_MAX__);
    for (int row = 0; row < call.row_count; ++row) {
      const std::byte* pixel = call.rows[row] + begin * call.pixel_stride;
      for (int column = begin; column < end; ++column, pixel += call.pixel_stride) {
        HONE_UNROLL
        for (int part = 0; part < kParts; ++part) {
          const F32 input = load_floats<V>(pixel + offset(part), count);
          values[part] = kIsAverage ? values[part] + input : V::max(input, values[part]);
        }
      }
    }
    const float share = 1 / static_cast<float>(call.row_count * (end - begin));
    HONE_UNROLL
    for (int part = 0; part < kParts; ++part) {
      store_floats<V>(call.output.data + x * call.output.stride + offset(part),
                      clamp(kIsAverage ? values[part] * share : values[part]), count);
    }
  }
}

template <class V, bool kIsAverage>
void pool_floats(const PoolCall& call) {
  if (call.channels < V::kLanes) return pool_vectors<V, kIsAverage, 1, true>(call, 0, 0);
  const std::ptrdiff_t bytes = std::ptrdiff_t{4} * call.channels;
  for (std::ptrdiff_t first = 0; first < bytes;) {
    const bool has_four = bytes - first > 3 * V::kBytes;
    const auto size = lesser<std::ptrdiff_t>((has_four ? 4 : 2) * V::kBytes, bytes - first);
    if (has_four) {
      pool_vectors<V, kIsAverage, 4>(call, first, size - V::kBytes);
    } else if (size > V::kBytes) {
      pool_vectors<V, kIsAverage, 2>(call, first, size - V::kBytes);
    } else {
      pool_vectors<V, kIsAverage, 1>(call, first, size - V::kBytes);
    }
    first += size;
  }
}

/// In vectors of the type `Part`, which must not be longer than a pixel. The last one overlaps the one before.
template <class V, class Part>
void max_pool_parts(const PoolCall& shared) {
  constexpr int kSize = sizeof(Part);
  const PoolCall call = shared;
  const RowWindow& window = call.window;
  const auto flip = static_cast<Part>(call.bytes.flip - Part{});
  const auto low = static_cast<Part>(call.bytes.low - Part{});
  const auto high = static_cast<Part>(call.bytes.high - Part{});
  for (int x = 0; x < window.output_width; ++x) {
    const int begin = greater(x * window.stride - window.padding, 0);
    const int end = lesser(x * window.stride - window.padding + window.taps, window.input_width);
    for (int next = 0; next < call.channels; next += kSize) {
      const int channel = lesser(next, call.channels - kSize);
      Part value = low;
      for (int row = 0; row < call.row_count; ++row) {
        for (int column = begin; column < end; ++column)
          value = greater<Part>(value, load<Part>(call.rows[row] + column * call.pixel_stride + channel) ^ flip);
      }
      store<Part>(call.output.data + x * call.output.stride + channel, lesser(value, high) ^ flip);
    }
  }
}

template <class V>
void max_pool_int8(const PoolCall& call) {
  if (call.channels >= V::kBytes) return max_pool_parts<V, typename V::I8>(call);
  if (call.channels >= V::kBytes / 2) return max_pool_parts<V, typename V::HalfI8>(call);
  if (call.channels >= V::kBytes / 4) return max_pool_parts<V, typename V::QuarterI8>(call);
  max_pool_parts<V, std::int8_t>(call);
}

/// Bytes are added where they lie, as unsigned and in 16 bits, so that none crosses a lane.
template <class V>
struct ByteAverage {
  using I8 = typename V::I8;
  using U16 = typename V::U16;
  using I32 = typename V::I32;
  using U32 = typename V::U32;
  using F32 = typename V::F32;
  static constexpr int kStep = V::kBytes;
  static constexpr int kMostWordCells = 256;

  HONE_INLINE explicit ByteAverage(std::int8_t stored_flip) : flip(stored_flip) {}

  HONE_INLINE void add(const std::byte* pixel, int count) {
    if (cells_in_words++ == kMostWordCells) [[unlikely]] {
      widen();
      cells_in_words = 1;
    }
    const U16 pairs = as<U16>(load_bytes<I8>(pixel, count) ^ static_cast<std::int8_t>(flip ^ -128));
    words += pairs;
    odd += pairs >> 8;
  }

  HONE_INLINE void widen() {
    const U32 even = as<U32>(static_cast<U16>(words - (odd << 8)));
    sums[0] += even & 0xFFFFU;
    sums[1] += as<U32>(odd) & 0xFFFFU;
    sums[2] += even >> 16;
    sums[3] += as<U32>(odd) >> 16;
    words = odd = U16{};
  }

  /// Halves round away from the stored zero, so INT8 goes back to its own values first. The nudge is a half and a
  /// little more: less than any real distance from a tie, and more than the error of the floats.
  HONE_INLINE void finish(const PoolCall& call, int cells, std::byte* output, int count) {
    widen();
    const float reciprocal = 1 / static_cast<float>(cells);
    const F32 nudge = splat<F32>(0.5F + 0.25F * reciprocal);
    const auto divide = [&](U32 sum) HONE_LAMBDA {
      const F32 mean = __builtin_convertvector(as<I32>(sum) - (flip + 128) * cells, F32) * reciprocal;
      return as<U32>(__builtin_convertvector(mean + (mean < 0 ? -nudge : nudge), I32));
    };
    const U32 stored = (divide(sums[0]) & 0xFFU) | (divide(sums[1]) & 0xFFU) << 8 | (divide(sums[2]) & 0xFFU) << 16 |
                       divide(sums[3]) << 24;
    store_bytes(output, ByteFinish<V>(call.bytes)(as<I8>(stored) ^ flip), count);
  }

  std::int8_t flip;
  int cells_in_words = 0;
  /// The sums of whole words wrap; less those of their upper bytes, they are those of the lower ones.
  U16 words{};
  U16 odd{};
  /// Of each byte of a lane.
  U32 sums[4] = {};
};

template <class V>
void average_pool_int8(const PoolCall& shared) {
  using Reducer = ByteAverage<V>;
  const PoolCall call = shared;
  const RowWindow& window = call.window;
  for (int x = 0; x < window.output_width; ++x) {
    const int begin = greater(x * window.stride - window.padding, 0);
    const int end = lesser(x * window.stride - window.padding + window.taps, window.input_width);
    for_each_vector<Reducer::kStep>(call.channels, [&](std::ptrdiff_t channel, int count) HONE_LAMBDA {
      Reducer reducer(call.bytes.flip);
      for (int row = 0; row < call.row_count; ++row) {
        for (int column = begin; column < end; ++column)
          reducer.add(call.rows[row] + column * call.pixel_stride + channel, count);
      }
      reducer.finish(call, call.row_count * (end - begin), call.output.data + x * call.output.stride + channel, count);
    });
  }
}

}  // namespace hone::cpu
