// Kernels that reduce along each line of floats.
#pragma once

#include "backends/cpu/isa/math.h"
#include "backends/cpu/isa/vector.h"

namespace hone::cpu {

/// The lanes from `count` on become `filler`.
template <class V>
static HONE_INLINE typename V::F32 fill_rest(typename V::F32 values, int count, float filler) {
  if (count >= V::kLanes) return values;
  typename V::I32 lanes{};
  HONE_UNROLL
  for (int lane = 0; lane < V::kLanes; ++lane) lanes[lane] = lane;
  return lanes < count ? values : splat<typename V::F32>(filler);
}

/// Folds the upper half of the lanes into the lower until one is left.
template <class V, class Combine>
static HONE_INLINE float across_lanes(typename V::F32 values, const Combine& combine) {
  float lanes[V::kLanes];
  store(lanes, values);
  HONE_UNROLL
  for (int half = V::kLanes / 2; half > 0; half /= 2) {
    HONE_UNROLL
    for (int lane = 0; lane < half; ++lane) lanes[lane] = combine(lanes[lane], lanes[lane + half]);
  }
  return lanes[0];
}

template <class V>
static HONE_INLINE float sum_of_lanes(typename V::F32 values) {
  return across_lanes<V>(values, [](float a, float b) HONE_LAMBDA { return a + b; });
}

template <class V>
void average_each_line(Source source, Target target, Extent extent) {
  // Blocks keep the sum of a long line accurate.
  constexpr int kBlock = 2048;
  for (int line = 0; line < extent.lines; ++line, source.data += source.stride, target.data += target.stride) {
    double total = 0;
    for (std::ptrdiff_t first = 0; first < extent.width; first += kBlock) {
      typename V::F32 sum{};
      for_each_vector<V::kLanes>(static_cast<int>(lesser<std::ptrdiff_t>(kBlock, extent.width - first)),
                                 [&](std::ptrdiff_t start, int count)
                                     HONE_LAMBDA { sum += load_floats<V>(source.data + 4 * (first + start), count); });
      total += sum_of_lanes<V>(sum);
    }
    store(target.data, static_cast<float>(total / extent.width));
  }
}

template <class V>
void softmax_each_line(Source source, Target target, Extent extent, float beta) {
  using F32 = typename V::F32;
  for (int line = 0; line < extent.lines; ++line, source.data += source.stride, target.data += target.stride) {
    F32 peaks = splat<F32>(-__builtin_inff());
    for_each_vector<V::kLanes>(extent.width, [&](std::ptrdiff_t start, int count) HONE_LAMBDA {
      peaks = V::max(fill_rest<V>(load_floats<V>(source.data + 4 * start, count), count, -__builtin_inff()), peaks);
    });
    const float largest = across_lanes<V>(peaks, [](float a, float b) HONE_LAMBDA { return greater(a, b); });

    F32 sum{};
    for_each_vector<V::kLanes>(extent.width, [&](std::ptrdiff_t start, int count) HONE_LAMBDA {
      const F32 power = exp_of_minus<V>((largest - load_floats<V>(source.data + 4 * start, count)) * beta, 0);
      store_floats<V>(target.data + 4 * start, power, count);
      sum += fill_rest<V>(power, count, 0);
    });
    const float reciprocal = 1 / sum_of_lanes<V>(sum);
    for_each_vector<V::kLanes>(extent.width, [&](std::ptrdiff_t start, int count) HONE_LAMBDA {
      store_floats<V>(target.data + 4 * start, load_floats<V>(target.data + 4 * start, count) * reciprocal, count);
    });
  }
}

}  // namespace hone::cpu
