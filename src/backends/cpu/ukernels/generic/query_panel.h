// Attention with the vectors across the queries, so that the softmax needs no step across lanes, and neither keys nor
// values are packed. A tile is some keys, or some channels of the values, by a panel.
#pragma once

#include "backends/cpu/ukernels/generic/float_tile.h"
#include "backends/cpu/ukernels/generic/math.h"

namespace hone::cpu {

inline constexpr float kNoScore = -__builtin_inff();

template <class V, int kVectors>
struct QueryPanel {
  using F32 = typename V::F32;
  using I32 = typename V::I32;
  static constexpr std::ptrdiff_t kQueries = kVectors * V::kLanes;
  static constexpr int kRows = V::kTileRows[kVectors - 1];
  static constexpr int kShortRows = kRows > 4 ? 4 : 2;

  template <int kCount>
  __attribute__((noinline)) static void score(const QueryPanelCall& call, std::ptrdiff_t first) {
    F32 sums[kCount][kVectors] = {};
    add_float_tile<V>(sums, call.keys.data + first * call.keys.row, call.keys.row, call.keys.channel, call.queries,
                      call.depth);
    float* scores = call.scores + first * kQueries;
    for_each_sum(sums, [&](F32 sum, auto key, auto vector)
                           HONE_LAMBDA { store(scores + key * kQueries + vector * V::kLanes, sum); });
  }

  template <int kCount>
  __attribute__((noinline)) static void mix(const QueryPanelCall& call, std::ptrdiff_t first, const F32* fades) {
    const auto place = [start = call.sums + first * kQueries](auto channel, auto vector)
                           HONE_LAMBDA { return start + channel * kQueries + vector * V::kLanes; };
    F32 sums[kCount][kVectors];
    for_each_sum(sums, [&](F32& sum, auto channel, auto vector)
                           HONE_LAMBDA { sum = load<F32>(place(channel, vector)) * fades[vector]; });
    add_float_tile<V>(sums, call.values.data + first * call.values.channel, call.values.channel, call.values.row,
                      call.scores, call.positions);
    for_each_sum(sums, [&](F32 sum, auto channel, auto vector) HONE_LAMBDA { store(place(channel, vector), sum); });
  }

  /// Calls `tile<rows>(first)` across `count` rows, with as few single ones as may be.
  template <class Tile>
  static HONE_INLINE void for_each_tile(int count, const Tile& tile) {
    int first = 0;
    for (; count - first >= kRows && (count - first) / 2 != kShortRows; first += kRows)
      tile.template operator()<kRows>(first);
    for (; count - first >= kShortRows; first += kShortRows) tile.template operator()<kShortRows>(first);
    for (; first < count; ++first) tile.template operator()<1>(first);
  }

  /// Calls `body(score, key, vector)` for the place of each vector of scores.
  template <class Body>
  static HONE_INLINE void for_each_score(const QueryPanelCall& call, const Body& body) {
    for (std::ptrdiff_t key = 0; key < call.positions; ++key) {
      HONE_UNROLL
      for (std::ptrdiff_t vector = 0; vector < kVectors; ++vector)
        body(call.scores + key * kQueries + vector * V::kLanes, key, vector);
    }
  }

  static HONE_INLINE void apply_mask(const QueryPanelCall& call) {
    for_each_score(call, [&](float* place, auto key, auto /*vector*/) HONE_LAMBDA {
      const F32 mask = call.is_mask_shared ? splat<F32>(call.mask[key]) : load<F32>(call.mask + (place - call.scores));
      F32 score = V::multiply_add(load<F32>(place), splat<F32>(call.scale), mask);
      if (call.mask_selects) score = mask != 0.0F ? mask : score;
      store(place, score);
    });
  }

  static HONE_INLINE void hide_positions(const QueryPanelCall& call) {
    for_each_score(call, [&](float* place, auto key, auto vector) HONE_LAMBDA {
      const int position = call.first_position + static_cast<int>(key);
      const I32 is_hidden = (load<I32>(call.firsts + vector * V::kLanes) > position) |
                            (load<I32>(call.lasts + vector * V::kLanes) < position);
      store(place, is_hidden ? splat<F32>(kNoScore) : load<F32>(place));
    });
  }

  /// Turns the scores into weights, and gives the factors for what the queries have summed before.
  static HONE_INLINE void exponentiate(const QueryPanelCall& call, F32* fades) {
    const float factor = call.mask != nullptr ? call.beta : call.beta * call.scale;
    F32 peaks[kVectors];
    F32 totals[kVectors];
    HONE_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) peaks[vector] = load<F32>(call.peaks + vector * V::kLanes);
    for_each_score(call, [&](const float* place, auto /*key*/, auto vector)
                             HONE_LAMBDA { peaks[vector] = V::max(load<F32>(place), peaks[vector]); });
    HONE_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      fades[vector] = exp_of_minus<V>((peaks[vector] - load<F32>(call.peaks + vector * V::kLanes)) * factor, 0);
      totals[vector] = load<F32>(call.totals + vector * V::kLanes) * fades[vector];
      store(call.peaks + vector * V::kLanes, peaks[vector]);
    }
    for_each_score(call, [&](float* place, auto /*key*/, auto vector) HONE_LAMBDA {
      const F32 weights = exp_of_minus<V>((peaks[vector] - load<F32>(place)) * factor, 0);
      store(place, weights);
      totals[vector] += weights;
    });
    HONE_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) store(call.totals + vector * V::kLanes, totals[vector]);
  }

  static void attend(const QueryPanelCall& shared) {
    const QueryPanelCall call = shared;
    for_each_tile(call.positions, [&]<int kCount>(int key) HONE_LAMBDA { score<kCount>(shared, key); });
    if (call.mask != nullptr) apply_mask(call);
    if (call.firsts != nullptr) hide_positions(call);
    F32 fades[kVectors];
    exponentiate(call, fades);
    for_each_tile(call.value_depth, [&]<int kCount>(int channel) HONE_LAMBDA { mix<kCount>(shared, channel, fades); });
  }
};

template <class V, int kVectors = V::kPanelVectors>
void attend_panel(const QueryPanelCall& call) {
  if constexpr (kVectors > 1) {
    if (call.vectors < kVectors) return attend_panel<V, kVectors - 1>(call);
  }
  QueryPanel<V, kVectors>::attend(call);
}

}  // namespace hone::cpu
