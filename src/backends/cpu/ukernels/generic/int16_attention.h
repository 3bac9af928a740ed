// The float ends of an attention whose two products are of int16; see ../../attention/int16_head.h.
#pragma once

#include "backends/cpu/ukernels/generic/lanes.h"
#include "backends/cpu/ukernels/generic/query_panel.h"

namespace hone::cpu {

template <class V>
struct Int16Attention {
  using F32 = typename V::F32;
  using I32 = typename V::I32;
  using U32 = typename V::U32;

  /// Adding this leaves a float's nearest whole number in its low 16 bits.
  static constexpr float kRounder = 0x1.8p23F;

  static HONE_INLINE U32 to_word(F32 low, F32 low_factor, F32 high, F32 high_factor) {
    const auto steps = [](F32 value, F32 factor)
                           HONE_LAMBDA { return as<U32>(V::multiply_add(value, factor, splat<F32>(kRounder))); };
    return (steps(low, low_factor) & 0xFFFFU) | steps(high, high_factor) << 16;
  }

  static bool find_steps(Source rows, Extent extent, float length, float* steps) {
    constexpr float kLeastSquares = 1e-36F;
    const float share = 1 / length;
    I32 largest{};
    for (int row = 0; row < extent.lines; ++row, rows.data += rows.stride) {
      F32 squares{};
      for_each_vector<V::kLanes>(extent.width, [&](std::ptrdiff_t at, int count) HONE_LAMBDA {
        __builtin_prefetch(rows.data + 8 * rows.stride + 4 * at);
        const F32 value = load_floats<V>(rows.data + 4 * at, count);
        squares = V::multiply_add(value, value, squares);
      });
      squares = sum_of_lanes(squares);
      // Infinity and NaN have the highest bits of all magnitudes.
      largest = greater<I32>(largest, as<I32>(squares) & 0x7FFFFFFF);
      steps[row] = __builtin_sqrtf(greater(squares[0], kLeastSquares)) * share;
    }
    return as<float>(largest[0]) > 1e-20F && as<float>(largest[0]) < 1e30F;
  }

  static void pair_lines(const PairLinesCall& shared) {
    const PairLinesCall call = shared;
    for (std::ptrdiff_t line = 0; line < call.extent.lines; ++line) {
      const std::byte* low = call.low.data + line * call.low.stride;
      const std::byte* high = call.high + line * call.low.stride;
      const F32 low_factor = splat<F32>(1 / call.low_steps[line * call.step_stride]);
      const F32 high_factor = splat<F32>(1 / call.high_steps[line * call.step_stride]);
      for_each_vector<V::kLanes>(call.extent.width, [&](std::ptrdiff_t at, int count) HONE_LAMBDA {
        const F32 second = load_floats<V>(high + 4 * at, greater(call.high_width - static_cast<int>(at), 0));
        store(call.words.data + line * call.words.stride + 4 * at,
              to_word(load_floats<V>(low + 4 * at, count), low_factor, second, high_factor));
      });
    }
  }

  /// 2^x for x <= 0, within 8e-5 of its value; exactly 0 from -127 down.
  static HONE_INLINE F32 power_of_two(F32 x) {
    constexpr float kShifter = kRounder + 127;
    x = V::max(splat<F32>(-127.0F), x);
    const F32 shifted = x + kShifter;
    const F32 r = x - (shifted - kShifter);
    F32 series = splat<F32>(0.0551716685F);
    HONE_UNROLL
    for (const float coefficient : {0.242611122F, 0.693260985F, 0.999928074F})
      series = V::multiply_add(series, r, splat<F32>(coefficient));
    return series * as<F32>(as<U32>(shifted) << 23);
  }

  template <int kVectors>
  static void weigh_panel(const QueryPanelCall& shared, const Int16Block& shared_block) {
    if constexpr (kVectors > 1) {
      if (shared.vectors < kVectors) return weigh_panel<kVectors - 1>(shared, shared_block);
    }
    using Panel = QueryPanel<V, kVectors>;
    const QueryPanelCall call = shared;
    const Int16Block block = shared_block;
    const auto for_each_part = [](const auto& body) HONE_LAMBDA {
      HONE_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) body(vector, vector * V::kLanes);
    };
    F32 peaks[kVectors];
    F32 factors[kVectors];
    F32 totals[kVectors];
    F32 sizes[kVectors] = {};
    for_each_part([&](int vector, int lane) HONE_LAMBDA {
      peaks[vector] = load<F32>(call.peaks + lane);
      factors[vector] = load<F32>(block.query_steps + lane);
    });
    const auto score_at = [&](const float* place, auto key) HONE_LAMBDA {
      return __builtin_convertvector(load<I32>(place), F32) * block.key_steps[key];
    };
    // Without a mask, the scores stay in steps of their query.
    if (call.mask == nullptr) {
      Panel::for_each_score(call, [&](float* place, auto key, auto vector) HONE_LAMBDA {
        const F32 score = score_at(place, key);
        store(place, score);
        peaks[vector] = V::max(score, peaks[vector]);
      });
    } else {
      Panel::for_each_score(call, [&](float* place, auto key, auto vector)
                                      HONE_LAMBDA { store(place, score_at(place, key) * factors[vector]); });
      Panel::apply_mask(call);
      Panel::for_each_score(call, [&](const float* place, auto /*key*/, auto vector)
                                      HONE_LAMBDA { peaks[vector] = V::max(load<F32>(place), peaks[vector]); });
    }
    for_each_part([&](int vector, int lane) HONE_LAMBDA {
      factors[vector] =
          (call.mask == nullptr ? factors[vector] * call.scale : splat<F32>(1.0F)) * (call.beta * 1.44269504F);
      const F32 before = load<F32>(call.peaks + lane);
      const F32 fade = exp_of_minus<V>((peaks[vector] - before) * factors[vector] * 0.693147181F, 0);
      totals[vector] = load<F32>(call.totals + lane) * fade;
      store(block.fades + lane, fade);
      store(call.peaks + lane, peaks[vector]);
    });
    Panel::for_each_score(call, [&](float* place, auto key, auto vector) HONE_LAMBDA {
      const F32 weight = power_of_two((load<F32>(place) - peaks[vector]) * factors[vector]);
      const F32 scaled = weight * block.value_steps[key];
      totals[vector] += weight;
      sizes[vector] += scaled;
      store(place, scaled);
    });
    for_each_part([&](int vector, int lane) HONE_LAMBDA {
      const F32 step = V::max(splat<F32>(1e-33F), sizes[vector]) * (1 / kStepsOfWeights);
      factors[vector] = 1.0F / step;
      store(block.weight_steps + lane, step);
      store(call.totals + lane, totals[vector]);
      store(call.scores - Panel::kQueries + lane, F32{});
      store(call.scores + call.positions * Panel::kQueries + lane, F32{});
    });
    const float* weights = call.scores - (block.starts_in_word ? Panel::kQueries : 0);
    for (float* words = call.scores - Panel::kQueries; weights < call.scores + call.positions * Panel::kQueries;
         weights += 2 * Panel::kQueries, words += Panel::kQueries) {
      for_each_part([&](int vector, int lane) HONE_LAMBDA {
        store(words + lane, to_word(load<F32>(weights + lane), factors[vector],
                                    load<F32>(weights + Panel::kQueries + lane), factors[vector]));
      });
    }
  }

  static void add_block(const QueryPanelCall& call, const Int16Block& block, const std::int32_t* products) {
    const std::ptrdiff_t lanes = std::ptrdiff_t{call.vectors} * V::kLanes;
    const std::ptrdiff_t end = call.value_depth * lanes;
    float* sums = call.sums;
    for (std::ptrdiff_t lane = 0; lane < lanes; lane += V::kLanes) {
      const F32 fade = load<F32>(block.fades + lane);
      const F32 step = load<F32>(block.weight_steps + lane);
      _Pragma("GCC unroll 4") for (std::ptrdiff_t at = lane; at < end; at += lanes) {
        store(sums + at, V::multiply_add(__builtin_convertvector(load<I32>(products + at), F32), step,
                                         load<F32>(sums + at) * fade));
      }
    }
  }

  static Int16AttentionKernels table() { return {find_steps, pair_lines, weigh_panel<V::kPanelVectors>, add_block}; }
};

}  // namespace hone::cpu
