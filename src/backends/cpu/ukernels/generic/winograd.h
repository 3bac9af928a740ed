// The transforms of Winograd's convolution, on the points 0, 1, -1, (2, -2,) and infinity.
//
// No step divides, so integers stay exact: int16 holds the transformed inputs, and the sums are right modulo 2^32.
// What the weights must be is in ../winograd_weights.cc.
#pragma once

#include <type_traits>

#include "backends/cpu/ukernels/generic/vector.h"

namespace hone::cpu {

/// addend + kFactor * value.
template <class V, int kFactor, class T>
static HONE_INLINE T plus_times(T addend, T value) {
  if constexpr (std::is_same_v<T, typename V::F32>) {
    return V::multiply_add(value, splat<T>(float{kFactor}), addend);
  } else {
    return kFactor > 0 ? addend + value * (kFactor > 0 ? kFactor : 0) : addend - value * (kFactor > 0 ? 0 : -kFactor);
  }
}

template <class V, class T, int kPoints>
static HONE_INLINE void spread_to_points(T (&d)[kPoints]) {
  if constexpr (kPoints == 4) {
    const T last = d[3] - d[1];
    d[0] -= d[2];
    d[3] = d[2] - d[1];
    d[1] += d[2];
    d[2] = d[3];
    d[3] = last;
  } else {
    const T even_of_one = plus_times<V, -4>(d[4], d[2]);
    const T odd_of_one = plus_times<V, -4>(d[3], d[1]);
    const T even_of_two = d[4] - d[2];
    const T odd_of_two = d[3] - d[1];
    d[0] = plus_times<V, 4>(even_of_two, d[0] - d[2]);
    d[5] = plus_times<V, -4>(d[5] - d[3], odd_of_two);
    d[1] = even_of_one + odd_of_one;
    d[2] = even_of_one - odd_of_one;
    d[3] = plus_times<V, 2>(even_of_two, odd_of_two);
    d[4] = plus_times<V, -2>(even_of_two, odd_of_two);
  }
}

/// Leaves the outputs in the first kOutputs.
template <class V, int kOutputs, class T, int kPoints>
static HONE_INLINE void gather_from_points(T (&m)[kPoints]) {
  const T even_of_one = m[1] + m[2];
  const T odd_of_one = m[1] - m[2];
  if constexpr (kPoints == 4) {
    m[0] += even_of_one;
    m[1] = odd_of_one + m[3];
  } else {
    const T even_of_two = m[3] + m[4];
    const T odd_of_two = m[3] - m[4];
    m[0] = plus_times<V, 2>(m[0] + even_of_two, even_of_one);
    m[1] = odd_of_one + odd_of_two;
    m[1] += m[1];
    m[2] = plus_times<V, 4>(even_of_one + even_of_one, even_of_two);
    m[3] = plus_times<V, 8>(odd_of_one + odd_of_one, odd_of_two);
    m[kOutputs - 1] = plus_times<V, 4>(m[kOutputs - 1], m[5]);
  }
}

template <class V, class T, int kPoints>
void transform_input_tiles(const WinogradInputCall& shared) {
  const WinogradInputCall call = shared;
  for (int tile = 0; tile < call.tiles; ++tile) {
    for (std::ptrdiff_t channel = 0; channel < call.pixel_bytes; channel += V::kBytes) {
      T halfway[kPoints][kPoints];
      const std::byte* row = call.corners[tile] + channel;
      for (int y = 0; y < kPoints; ++y, row += call.row_bytes) {
        T line[kPoints];
        HONE_UNROLL
        for (int x = 0; x < kPoints; ++x) line[x] = load<T>(row + x * call.pixel_bytes);
        spread_to_points<V>(line);
        HONE_UNROLL
        for (int x = 0; x < kPoints; ++x) halfway[x][y] = line[x];
      }
      std::byte* target = call.points.data + tile * call.points.tile_stride + channel;
      for (int x = 0; x < kPoints; ++x, target += kPoints * call.points.point_stride) {
        T line[kPoints];
        HONE_UNROLL
        for (int y = 0; y < kPoints; ++y) line[y] = halfway[x][y];
        spread_to_points<V>(line);
        HONE_UNROLL
        for (int y = 0; y < kPoints; ++y) store(target + y * call.points.point_stride, line[y]);
      }
    }
  }
}

/// The sums come 4 or 576 = 9 * 64 times too large. An odd factor has an inverse modulo 2^32.
template <class V, int kPoints>
static HONE_INLINE typename V::U32 without_scale(typename V::U32 sum) {
  constexpr std::uint32_t kInverseOfNine = 0x38E38E39;
  using I32 = typename V::I32;
  return as<typename V::U32>(kPoints == 4 ? as<I32>(sum) >> 2 : as<I32>(sum * kInverseOfNine) >> 6);
}

template <class V, class T, int kPoints, int kOutputs>
void transform_output_tiles(const WinogradOutputCall& shared) {
  WinogradOutputCall call = shared;
  const Clamp<V> clamp(call.clamp);
  for (int left = call.columns; left > 0; left -= kOutputs) {
    for (std::ptrdiff_t channel = 0; channel < call.channels; channel += V::kLanes) {
      T halfway[kOutputs][kPoints];
      const std::byte* source = call.points.data + 4 * channel;
      for (int x = 0; x < kPoints; ++x, source += kPoints * call.points.point_stride) {
        T line[kPoints];
        HONE_UNROLL
        for (int y = 0; y < kPoints; ++y) line[y] = load<T>(source + y * call.points.point_stride);
        gather_from_points<V, kOutputs>(line);
        HONE_UNROLL
        for (int y = 0; y < kOutputs; ++y) halfway[y][x] = line[y];
      }
      const T bias = load<T>(call.bias + 4 * channel);
      std::byte* target = call.output.data + 4 * channel;
      for (int y = 0; y < call.rows; ++y, target += call.row_stride) {
        T line[kPoints];
        HONE_UNROLL
        for (int x = 0; x < kPoints; ++x) line[x] = halfway[y][x];
        gather_from_points<V, kOutputs>(line);
        HONE_UNROLL
        for (int x = 0; x < kOutputs; ++x) {
          if (x >= left) break;
          if constexpr (std::is_same_v<T, typename V::F32>) {
            store_floats<V>(target + x * call.output.stride, clamp(line[x] + bias),
                            call.channels - static_cast<int>(channel));
          } else {
            store(target + x * call.output.stride, without_scale<V, kPoints>(line[x]) + bias);
          }
        }
      }
    }
    call.points.data += call.points.tile_stride;
    call.output.data += kOutputs * call.output.stride;
  }
}

template <class V, class Input, class Sum>
WinogradKernels make_winograd_kernels() {
  return {[](const WinogradInputCall& call) {
            if (call.tile.points == 4) return transform_input_tiles<V, Input, 4>(call);
            transform_input_tiles<V, Input, 6>(call);
          },
          [](const WinogradOutputCall& call) {
            if (call.tile.points == 4) return transform_output_tiles<V, Sum, 4, 2>(call);
            if constexpr (std::is_same_v<Input, Sum>) {
              if (call.tile.outputs == 2) return transform_output_tiles<V, Sum, 6, 2>(call);
            }
            transform_output_tiles<V, Sum, 6, 4>(call);
          }};
}

}  // namespace hone::cpu
