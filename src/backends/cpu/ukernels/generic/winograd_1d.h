// The transforms of Winograd's convolution along one axis, on the points 0, 1, -1, 2, -2, 1/2, -1/2 and infinity.
// What the weights must be is in conv/winograd_1d_weights.cc.
#pragma once

#include "backends/cpu/ukernels/generic/vector.h"

namespace hone::cpu {

template <class V>
void transform_input_1d(const Winograd1dInputCall& shared) {
  using F32 = typename V::F32;
  Winograd1dInputCall call = shared;
  const auto plus = [](F32 addend, float factor, F32 value)
                        HONE_LAMBDA { return V::multiply_add(value, splat<F32>(factor), addend); };
  for (; call.tiles > 0; --call.tiles, call.pixels += call.step, call.points.data += call.points.tile_stride) {
    for (std::ptrdiff_t channel = 0; channel < call.channels; channel += V::kLanes) {
      // The last vector overlaps the one before it, rather than reading past the pixel.
      const std::ptrdiff_t at = 4 * lesser<std::ptrdiff_t>(channel, call.channels - V::kLanes);
      F32 d[kPoints1d];
      HONE_UNROLL
      for (int place = 0; place < kPoints1d; ++place) d[place] = load<F32>(call.pixels[place] + at);
      const auto write = [&](int point, F32 value)
                             HONE_LAMBDA { store(call.points.data + point * call.points.point_stride + at, value); };
      const auto write_both = [&](int point, F32 even, F32 odd) HONE_LAMBDA {
        write(point, even + odd);
        write(point + 1, even - odd);
      };
      write(0, plus(d[0] - d[6], 5.25F, d[4] - d[2]));
      write_both(1, plus(d[2] + d[6], -4.25F, d[4]), plus(d[1] + d[5], -4.25F, d[3]));
      const F32 middle = d[3] * -2.5F;
      write_both(3, plus(plus(d[6], 0.25F, d[2]), -1.25F, d[4]), plus(plus(middle, 0.5F, d[1]), 2, d[5]));
      write_both(5, plus(plus(d[6], 4, d[2]), -5, d[4]), plus(plus(middle, 2, d[1]), 0.5F, d[5]));
      write(7, plus(d[7] - d[1], 5.25F, d[3] - d[5]));
    }
  }
}

template <class V>
void transform_output_1d(const Winograd1dOutputCall& shared) {
  using F32 = typename V::F32;
  Winograd1dOutputCall call = shared;
  const Clamp<V> clamp(call.clamp);
  for (; call.pixels > 0; call.pixels -= call.step) {
    const int count = lesser(call.pixels, call.step);
    for (std::ptrdiff_t channel = 0; channel < call.channels; channel += V::kLanes) {
      const auto sum = [&](int point) HONE_LAMBDA {
        return load<F32>(call.points.data + point * call.points.point_stride + 4 * channel);
      };
      F32 pairs[2][3];
      HONE_UNROLL
      for (int pair = 0; pair < 3; ++pair) {
        pairs[0][pair] = sum(2 * pair + 1) + sum(2 * pair + 2);
        pairs[1][pair] = sum(2 * pair + 1) - sum(2 * pair + 2);
      }
      HONE_UNROLL
      for (int place = 0; place < kMostOutputs1d; ++place) {
        if (place >= count) break;
        const F32* of = pairs[place % 2];
        const auto power = static_cast<float>(1 << place);
        F32 value = V::multiply_add(of[2], splat<F32>(1 / power), V::multiply_add(of[1], splat<F32>(power), of[0]));
        if (place == 0) value += sum(0);
        if (place % 2 != 0 && place == call.place_of_infinity) value += sum(kPoints1d - 1);
        store_floats<V>(call.output.data + place * call.output.stride + 4 * channel, clamp(value),
                        call.channels - static_cast<int>(channel));
      }
    }
    call.points.data += call.points.tile_stride;
    call.output.data += call.step * call.output.stride;
  }
}

}  // namespace hone::cpu
