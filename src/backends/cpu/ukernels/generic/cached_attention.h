// Attention on a cache whose rows are positions.
//
// For few queries the vectors run along a head: a tile of 3 queries and 4 keys, or 4 vectors of a value, has 12 sums.
// Many go through query_panel.h.
#pragma once

#include "backends/cpu/ukernels/generic/float16.h"
#include "backends/cpu/ukernels/generic/float_tile.h"
#include "backends/cpu/ukernels/generic/lanes.h"
#include "backends/cpu/ukernels/generic/math.h"
#include "backends/cpu/ukernels/generic/query_panel.h"

namespace hone::cpu {

/// Each of the first half of the lanes, twice.
template <class Vector>
static HONE_INLINE Vector doubled_lanes(Vector values) {
  return [&]<std::size_t... kLane>(std::index_sequence<kLane...>) HONE_LAMBDA {
    return __builtin_shufflevector(values, values, (kLane / 2)...);
  }
  (std::make_index_sequence<sizeof(Vector) / 4>());
}

template <class V>
void rotate_heads(const RotateCall& shared) {
  using F32 = typename V::F32;
  const RotateCall call = shared;
  const float* head = call.heads;
  float* output = call.output;
  for (int index = 0; index < call.count; ++index, head += call.depth, output += call.depth) {
    if (call.is_interleaved) {
      const F32 signs = (lane_numbers<V>() & 1) == 0 ? splat<F32>(-1.0F) : splat<F32>(1.0F);
      for_each_vector<V::kLanes>(2 * call.pairs, [&](std::ptrdiff_t at, int count) HONE_LAMBDA {
        const auto table = [&](const float* values) HONE_LAMBDA {
          return doubled_lanes(load_floats<V>(values + at / 2, call.pairs - static_cast<int>(at / 2)));
        };
        const F32 x = load_floats<V>(head + at, count);
        store_floats<V>(output + at,
                        (x * table(call.cosines) + swap_lanes<1>(x) * signs * table(call.sines)) * call.factor, count);
      });
    } else {
      for_each_vector<V::kLanes>(call.pairs, [&](std::ptrdiff_t at, int count) HONE_LAMBDA {
        const F32 a = load_floats<V>(head + at, count);
        const F32 b = load_floats<V>(head + call.pairs + at, count);
        const F32 cosines = load_floats<V>(call.cosines + at, count);
        const F32 sines = load_floats<V>(call.sines + at, count);
        store_floats<V>(output + at, (a * cosines - b * sines) * call.factor, count);
        store_floats<V>(output + call.pairs + at, (b * cosines + a * sines) * call.factor, count);
      });
    }
    for (int at = 2 * call.pairs; at < call.depth; ++at) output[at] = head[at] * call.factor;
  }
}

template <class V>
void narrow_to_float16(const float* from, std::byte* to, std::ptrdiff_t count) {
  for (std::ptrdiff_t at = 0; at < count; at += V::kLanes)
    store_float16<V>(to + 2 * at, load<typename V::F32>(from + at));
}

template <class V>
void widen_float16(const std::byte* from, float* to, std::ptrdiff_t count) {
  for (std::ptrdiff_t at = 0; at < count; at += V::kLanes) store(to + at, load_float16<V>(from + 2 * at));
}

template <class V, bool kHasHalves>
struct FewQueries {
  using F32 = typename V::F32;
  static constexpr std::ptrdiff_t kValueBytes = kHasHalves ? 2 : 4;
  static constexpr int kKeys = 4;
  /// Their values stay in the first cache while each part of the depth is summed.
  static constexpr int kChunkPositions = 32;

  static HONE_INLINE F32 cached(const std::byte* row, std::ptrdiff_t channel) {
    return kHasHalves ? load_float16<V>(row + 2 * channel) : load<F32>(row + 4 * channel);
  }

  /// Lanes with the bit kBit get the sum of a pair of `b`'s, and the others of `a`'s.
  template <int kBit>
  static HONE_INLINE F32 fold(F32 a, F32 b) {
    return [&]<std::size_t... kLane>(std::index_sequence<kLane...>) HONE_LAMBDA {
      return __builtin_shufflevector(a, b, (kLane + ((kLane & kBit) != 0 ? V::kLanes : 0))...) +
             swap_lanes<kBit>(__builtin_shufflevector(b, a, (kLane + ((kLane & kBit) != 0 ? V::kLanes : 0))...));
    }
    (std::make_index_sequence<V::kLanes>());
  }

  template <int kHeads>
  static HONE_INLINE void score(const FewQueriesCall& call, const float* queries, std::ptrdiff_t stride) {
    const std::ptrdiff_t row_bytes = call.depth * kValueBytes;
    for (int first = 0; first < call.positions; first += kKeys) {
      const std::byte* keys[kKeys];
      HONE_UNROLL
      for (int key = 0; key < kKeys; ++key) keys[key] = call.keys + lesser(first + key, call.positions - 1) * row_bytes;
      F32 sums[kHeads][kKeys] = {};
      if (call.depth <= 0) __builtin_unreachable();
      for (std::ptrdiff_t channel = 0; channel < call.depth; channel += V::kLanes) {
        HONE_UNROLL
        for (int at = 0; at < kKeys * kValueBytes * V::kLanes; at += 64)
          __builtin_prefetch(keys[0] + 2048 + channel * kKeys * kValueBytes + at);
        F32 own[kHeads];
        HONE_UNROLL
        for (std::ptrdiff_t head = 0; head < kHeads; ++head)
          own[head] = load<F32>(queries + head * call.depth + channel);
        HONE_UNROLL
        for (int key = 0; key < kKeys; ++key) {
          const F32 value = cached(keys[key], channel);
          HONE_UNROLL
          for (int head = 0; head < kHeads; ++head) sums[head][key] = V::dot_float(sums[head][key], own[head], value);
        }
      }
      HONE_UNROLL
      for (int head = 0; head < kHeads; ++head) {
        F32 scores = fold<2>(fold<1>(sums[head][0], sums[head][1]), fold<1>(sums[head][2], sums[head][3]));
        if constexpr (V::kLanes > 4) scores += swap_lanes<4>(scores);
        if constexpr (V::kLanes > 8) scores += swap_lanes<8>(scores);
        store(call.scores + head * stride + first, __builtin_shufflevector(scores, scores, 0, 1, 2, 3));
      }
    }
  }

  /// Gives the sum of the weights that it leaves.
  static float exponentiate(float* scores, int positions) {
    store(scores + positions, splat<F32>(kNoScore));
    F32 peaks = splat<F32>(kNoScore);
    for (int at = 0; at < positions; at += V::kLanes) peaks = V::max(peaks, load<F32>(scores + at));
    peaks = largest_of_lanes<V>(peaks);
    F32 totals{};
    for (int at = 0; at < positions; at += V::kLanes) {
      const F32 weights = exp_of_minus<V>(peaks - load<F32>(scores + at), 0);
      store(scores + at, weights);
      totals += weights;
    }
    return sum_of_lanes(totals)[0];
  }

  template <int kHeads, int kVectors>
  static HONE_INLINE void mix(const FewQueriesCall& call, float* output, std::ptrdiff_t stride, int first,
                              int channel) {
    const std::ptrdiff_t row_bytes = call.depth * kValueBytes;
    const auto place = [&](auto head, auto vector)
                           HONE_LAMBDA { return output + head * call.depth + channel + vector * V::kLanes; };
    F32 sums[kHeads][kVectors];
    for_each_sum(sums, [&](F32& sum, auto head, auto vector) HONE_LAMBDA { sum = load<F32>(place(head, vector)); });
    const std::byte* row = call.values + first * row_bytes + channel * kValueBytes;
    for (int at = first, end = lesser(first + kChunkPositions, call.positions); at < end; ++at, row += row_bytes) {
      HONE_UNROLL
      for (int line = 0; line < kVectors * kValueBytes * V::kLanes; line += 64)
        __builtin_prefetch(row + kChunkPositions * row_bytes + line);
      F32 weights[kHeads];
      HONE_UNROLL
      for (int head = 0; head < kHeads; ++head) weights[head] = splat<F32>(call.scores[head * stride + at]);
      HONE_UNROLL
      for (std::ptrdiff_t vector = 0; vector < kVectors; ++vector) {
        const F32 value = cached(row, vector * V::kLanes);
        HONE_UNROLL
        for (int head = 0; head < kHeads; ++head)
          sums[head][vector] = V::dot_float(sums[head][vector], weights[head], value);
      }
    }
    for_each_sum(sums, [&](F32& sum, auto head, auto vector) HONE_LAMBDA { store(place(head, vector), sum); });
  }

  template <int kHeads>
  static void attend_heads(const FewQueriesCall& shared, const float* queries, float* output) {
    const FewQueriesCall call = shared;
    const std::ptrdiff_t stride = call.positions + kScoreSlack;
    score<kHeads>(call, queries, stride);
    for (int at = 0; at < lesser(kChunkPositions, call.positions) * call.depth * kValueBytes; at += 64)
      __builtin_prefetch(call.values + at);
    float totals[kHeads];
    for (int head = 0; head < kHeads; ++head) totals[head] = exponentiate(call.scores + head * stride, call.positions);
    for (int at = 0; at < kHeads * call.depth; at += V::kLanes) store(output + at, F32{});
    for (int first = 0; first < call.positions; first += kChunkPositions) {
      int channel = 0;
      for (; channel + 4 * V::kLanes <= call.depth; channel += 4 * V::kLanes)
        mix<kHeads, 4>(call, output, stride, first, channel);
      for (; channel < call.depth; channel += V::kLanes) mix<kHeads, 1>(call, output, stride, first, channel);
    }
    for (int head = 0; head < kHeads; ++head, output += call.depth) {
      for (int at = 0; at < call.depth; at += V::kLanes) store(output + at, load<F32>(output + at) / totals[head]);
    }
  }

  static void attend(const FewQueriesCall& call) {
    for (int head = 0; head < call.heads;) {
      const int left = call.heads - head;
      const int count = left == 4 ? 2 : lesser(left, kMostFewQueries);
      const std::ptrdiff_t at = std::ptrdiff_t{head} * call.depth;
      (count == 3   ? attend_heads<3>
       : count == 2 ? attend_heads<2>
                    : attend_heads<1>)(call, call.queries + at, call.output + at);
      head += count;
    }
  }
};

template <class V>
AttentionKernels make_attention_kernels() {
  return {rotate_heads<V>,
          narrow_to_float16<V>,
          widen_float16<V>,
          {FewQueries<V, false>::attend, FewQueries<V, true>::attend},
          attend_panel<V>};
}

}  // namespace hone::cpu
