// The float ends of a product with integer weights.
#pragma once

#include "backends/cpu/ukernels/generic/lanes.h"

namespace hone::cpu {

template <class V>
FloatRange find_range(const float* values, std::ptrdiff_t count) {
  using F32 = typename V::F32;
  using I32 = typename V::I32;
  // Two of each hide the latency. Infinity and NaN have the highest bits of all magnitudes.
  F32 lows[2] = {};
  F32 highs[2] = {};
  I32 magnitudes{};
  for_each_vector<2 * V::kLanes>(static_cast<int>(count), [&](std::ptrdiff_t start, int rest) HONE_LAMBDA {
    HONE_UNROLL
    for (int part = 0; part < 2; ++part) {
      if (part * V::kLanes >= rest) break;
      const F32 value = load_floats<V>(values + start + part * V::kLanes, rest - part * V::kLanes);
      lows[part] = V::min(value, lows[part]);
      highs[part] = V::max(value, highs[part]);
      magnitudes = greater<I32>(magnitudes, as<I32>(value) & 0x7FFFFFFF);
    }
  });
  return {-largest_of_lanes<V>(-V::min(lows[0], lows[1]))[0], largest_of_lanes<V>(V::max(highs[0], highs[1]))[0],
          across_lanes(magnitudes, [](I32 a, I32 b) HONE_LAMBDA { return greater(a, b); })[0] < 0x7F800000};
}

template <class V>
void quantize_row(const QuantizeRowCall& shared) {
  using F32 = typename V::F32;
  using I32 = typename V::I32;
  const QuantizeRowCall call = shared;
  const F32 zero = splat<F32>(static_cast<float>(call.zero));
  const auto scaled = [&](std::ptrdiff_t start, int count) HONE_LAMBDA {
    // The row after the next.
    __builtin_prefetch(call.values + start + 2 * call.count);
    return zero + load_floats<V>(call.values + start, count) * call.inverse;
  };
  // NaN becomes the lowest step, and the size of a step is NaN then.
  const auto steps = [&](std::ptrdiff_t start, int count) HONE_LAMBDA {
    return round_away<V>(V::min(V::max(scaled(start, count), splat<F32>(call.lowest)), splat<F32>(127.0F)));
  };
  const auto width = static_cast<int>(call.count);
  if (call.form == RowForm::kFloat) {
    return for_each_vector<V::kLanes>(width, [&](std::ptrdiff_t start, int count) HONE_LAMBDA {
      store_floats<V>(call.target + 4 * start,
                      __builtin_convertvector(steps(start, count) - call.zero, F32) * call.size, count);
    });
  }
  const auto flip = splat<typename V::I8>(static_cast<std::int8_t>(call.form == RowForm::kUnsigned ? -128 : 0));
  const auto word_zero = splat<typename V::I16>(static_cast<std::int16_t>(call.zero));
  for_each_vector<V::kBytes>(width, [&](std::ptrdiff_t start, int count) HONE_LAMBDA {
    // No value is a step outside its row's range, so narrowing is all the clamping that it needs.
    const auto bytes = narrow_parts<V>(
        count, [&](int first, int rest) HONE_LAMBDA -> I32 { return round_away<V>(scaled(start + first, rest)); });
    if (call.form != RowForm::kInt16) return store_bytes(call.target + start, bytes ^ flip, count);
    HONE_UNROLL
    for (int first = 0; first < V::kBytes; first += V::kBytes / 2) {
      if (first >= count) break;
      const auto half = load<typename V::HalfI8>(reinterpret_cast<const std::byte*>(&bytes) + first);
      store_bytes(call.target + 2 * (start + first), V::widen(half) - word_zero, 2 * (count - first));
    }
  });
}

/// The end of a RescaleCall, from a line's scaled sums.
template <class V>
static HONE_INLINE void finish_total(const RescaleCall& call, typename V::F32 total, int line, std::ptrdiff_t channel,
                                     int count) {
  using F32 = typename V::F32;
  if (call.line_zeros != nullptr) total -= load<F32>(call.channel_weights + channel) * call.line_zeros[line];
  const F32 addend = load_floats<V>(call.addend.data + line * call.addend.stride + 4 * channel, count);
  store_floats<V>(call.output.data + line * call.output.stride + 4 * channel,
                  Clamp<V>(call.clamp)(V::multiply_add(total, splat<F32>(call.line_scales[line]), addend)), count);
}

template <class V>
void rescale(const RescaleCall& shared) {
  using F32 = typename V::F32;
  const RescaleCall call = shared;
  for_each_vector<V::kLanes>(call.extent.width, [&](std::ptrdiff_t channel, int count) HONE_LAMBDA {
    const F32 scales = load<F32>(call.channel_scales + channel);
    for (int line = 0; line < call.extent.lines; ++line) {
      const std::byte* sums = call.sums.data + line * call.sums.stride + 4 * channel;
      const F32 total = __builtin_convertvector(load<typename V::I32>(sums), F32) * scales;
      finish_total<V>(call, total, line, channel, count);
      // The next panel's part of the line arrives while that is multiplied.
      __builtin_prefetch(call.output.data + line * call.output.stride + 4 * channel + call.sums.stride, 1, 2);
    }
  });
}

template <class V>
void widen_weights(const std::byte* from, std::size_t bytes, std::byte* to) {
  _Pragma("GCC unroll 4") for (std::size_t at = 0; at < bytes; at += V::kBytes / 2)
      store(to + 2 * at, V::widen(load<typename V::HalfI8>(from + at)));
}

template <class V>
void quantize_floats(Source source, Target target, Extent extent, float scale, Int8Output output) {
  using F32 = typename V::F32;
  const Clamp<V> clamp({-512, 512});
  const ByteFinish<V> finish(output);
  for (int line = 0; line < extent.lines; ++line, source.data += source.stride, target.data += target.stride) {
    for_each_vector<V::kBytes>(extent.width, [&](std::ptrdiff_t start, int count) HONE_LAMBDA {
      const auto bytes = narrow_parts<V>(count, [&](int first, int rest) HONE_LAMBDA {
        const F32 steps = clamp(load_floats<V>(source.data + 4 * (start + first), rest) / scale);
        const auto is_number = steps <= clamp.high;
        return (round_away<V>(steps) & is_number) + output.zero;
      });
      store_bytes(target.data + start, finish(bytes), count);
    });
  }
}

template <class V>
void quantize_to_int16(const std::byte* from, std::byte* to, int width, float scale) {
  const Clamp<V> clamp({-32768, 32767});
  for_each_vector<V::kLanes>(width, [&](std::ptrdiff_t start, int count) HONE_LAMBDA {
    const typename V::F32 steps = clamp(load_floats<V>(from + 4 * start, count) / scale);
    const auto is_number = steps <= clamp.high;
    store_bytes(to + 2 * start, __builtin_convertvector(round_away<V>(steps) & is_number, typename V::HalfI16),
                2 * count);
  });
}

template <class V>
void dequantize(const std::byte* from, std::byte* to, int width, float scale, Int8Input input, bool is_int16) {
  for_each_vector<V::kLanes>(width, [&](std::ptrdiff_t start, int count) HONE_LAMBDA {
    const typename V::I32 stored =
        is_int16
            ? __builtin_convertvector(load_bytes<typename V::HalfI16>(from + 2 * start, 2 * count), typename V::I32)
            : load_widened<V>(from + start, count, input.flip);
    store_floats<V>(to + 4 * start, __builtin_convertvector(stored - input.zero, typename V::F32) * scale, count);
  });
}

}  // namespace hone::cpu
