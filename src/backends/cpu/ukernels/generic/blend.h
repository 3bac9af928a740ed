// Bilinear resizing. The two input rows are weighed once, along their whole length, and then each output pixel blends
// two of those pixels. A pixel is written in whole vectors wherever the next ones will overwrite what is too much.
#pragma once

#include "backends/cpu/ukernels/generic/lanes.h"

namespace hone::cpu {

/// Calls `body(tap, channel, count, target, room)` for each kStep channels of each output pixel.
template <int kStep, int kElementBytes, class Body>
static HONE_INLINE void for_each_blend(const BlendCall& call, const Body& body) {
  const bool is_dense = call.output.stride == std::ptrdiff_t{call.channels} * kElementBytes;
  const int roomy = is_dense ? call.output_width - (kStep - 1) / call.channels - 1 : 0;
  for (int x = 0; x < call.output_width; ++x) {
    const BlendTap tap = call.columns[x];
    std::byte* target = call.output.data + x * call.output.stride;
    for_each_vector<kStep>(call.channels, [&](std::ptrdiff_t channel, int count) HONE_LAMBDA {
      body(tap, channel, count, target + channel * kElementBytes, x < roomy ? kStep : count);
    });
  }
}

template <class Vector>
static HONE_INLINE Vector weighed_pixel(const std::byte* row, int column, int channels, std::ptrdiff_t channel) {
  return load<Vector>(row + 4 * (std::ptrdiff_t{column} * channels + channel));
}

template <class V>
void blend_floats(const BlendCall& shared) {
  using F32 = typename V::F32;
  const BlendCall call = shared;
  const auto mix = [](F32 first, F32 second, float weight)
                       HONE_LAMBDA { return V::multiply_add(first, splat<F32>(1 - weight), second * weight); };
  for_each_vector<V::kLanes>(call.input_width * call.channels, [&](std::ptrdiff_t at, int count) HONE_LAMBDA {
    store(call.scratch + 4 * at,
          mix(load_floats<V>(call.upper + 4 * at, count), load_floats<V>(call.lower + 4 * at, count), call.row.weight));
  });
  for_each_blend<V::kLanes, 4>(call, [&](const BlendTap& tap, std::ptrdiff_t channel, int /*count*/, std::byte* target,
                                         int room) HONE_LAMBDA {
    const auto pixel = [&](int x) HONE_LAMBDA { return weighed_pixel<F32>(call.scratch, x, call.channels, channel); };
    store_floats<V>(target, mix(pixel(tap.first), pixel(tap.second), tap.weight), room);
  });
}

template <class V>
void blend_int8(const BlendCall& shared) {
  using I32 = typename V::I32;
  using U32 = typename V::U32;
  constexpr int kWeightBits = 10;
  const BlendCall call = shared;
  // Unsigned, since the lanes past a row hold anything.
  const auto mix = [](U32 first, U32 second, std::uint32_t weight)
                       HONE_LAMBDA { return (first << kWeightBits) + (second - first) * weight; };
  for_each_vector<V::kLanes>(call.input_width * call.channels, [&](std::ptrdiff_t at, int count) HONE_LAMBDA {
    store(call.scratch + 4 * at, mix(as<U32>(load_widened<V>(call.upper + at, count, 0)),
                                     as<U32>(load_widened<V>(call.lower + at, count, 0)), call.row.fixed_weight));
  });
  for_each_blend<V::kBytes, 1>(
      call, [&](const BlendTap& tap, std::ptrdiff_t channel, int count, std::byte* target, int room) HONE_LAMBDA {
        const auto bytes = narrow_parts<V>(count, [&](int first, int /*rest*/) HONE_LAMBDA {
          const auto pixel = [&](int x) HONE_LAMBDA {
            return weighed_pixel<U32>(call.scratch, x, call.channels, channel + first);
          };
          const U32 sum = mix(pixel(tap.first), pixel(tap.second), tap.fixed_weight);
          return as<I32>(sum + (1U << (2 * kWeightBits - 1)) - (sum >> 31)) >> (2 * kWeightBits);
        });
        store_bytes(target, bytes, room);
      });
}

/// In floats, with the products and sums in the order of the reference, which decides the last bit.
template <class V>
void blend_uint8(const BlendCall& shared) {
  using F32 = typename V::F32;
  const BlendCall call = shared;
  const int length = call.input_width * call.channels;
  std::byte* const upper = call.scratch;
  std::byte* const lower = upper + 4 * (std::ptrdiff_t{length} + V::kLanes);
  for_each_vector<V::kLanes>(length, [&](std::ptrdiff_t at, int count) HONE_LAMBDA {
    const auto real = [&](const std::byte* row) HONE_LAMBDA {
      return __builtin_convertvector(load_widened<V>(row + at, count, 0) & 255, F32);
    };
    store(upper + 4 * at, real(call.upper) * (1 - call.row.weight));
    store(lower + 4 * at, real(call.lower) * call.row.weight);
  });
  for_each_blend<V::kBytes, 1>(
      call, [&](const BlendTap& tap, std::ptrdiff_t channel, int count, std::byte* target, int room) HONE_LAMBDA {
        const F32 left = splat<F32>(1 - tap.weight);
        const F32 right = splat<F32>(tap.weight);
        const auto bytes = narrow_parts<V>(count, [&](int first, int /*rest*/) HONE_LAMBDA {
          const auto pixel = [&](const std::byte* row, int x)
                                 HONE_LAMBDA { return weighed_pixel<F32>(row, x, call.channels, channel + first); };
          const F32 sum = pixel(upper, tap.first) * left + pixel(lower, tap.first) * left +
                          pixel(upper, tap.second) * right + pixel(lower, tap.second) * right;
          return as<typename V::I32>(as<typename V::U32>(__builtin_convertvector(sum + 0.5F, typename V::I32)) - 128);
        });
        store_bytes(target, bytes ^ splat<typename V::I8>(std::int8_t{-128}), room);
      });
}

}  // namespace hone::cpu
