// The float ends of a product with blockwise weights.
#pragma once

#include "backends/cpu/ukernels/generic/lanes.h"
#include "backends/cpu/ukernels/generic/math.h"

namespace hone::cpu {

/// 32 inputs in steps of `scale`: as bytes, or as the int16 of the even ones and then those of the odd ones.
template <int kWords>
struct InputBlock {
  std::int32_t words[kWords];
  float scale;
  /// For each group: the sum of its inputs, and that times what is to be added to each code.
  float sums[2];
  float shifts[2];
};

/// `kSignShift` has been taken off the codes already.
template <class V, int kWords, bool kHasHalves, int kSignShift>
void quantize_blocks(const PrepareCall& call) {
  using F32 = typename V::F32;
  using I32 = typename V::I32;
  constexpr int kVectors = kBlockValues / V::kLanes;
  constexpr int kGroups = kHasHalves ? 2 : 1;
  // Adding it rounds to the nearest even integer, which is then the low bits.
  constexpr float kRounder = 0x1.8p23F;
  const auto code_shift = static_cast<float>(kSignShift - call.offset);
  const float* values = call.values;
  const Target target = call.target;
  for (int index = 0, blocks = call.blocks; index < blocks; ++index, values += kBlockValues) {
    auto& block = *reinterpret_cast<InputBlock<kWords>*>(target.data + index * target.stride);
    // Infinity and NaN have the highest bits of all magnitudes, so they reach the scale.
    I32 magnitudes{};
    HONE_UNROLL
    for (int vector = 0; vector < kVectors; ++vector)
      magnitudes = greater<I32>(magnitudes, load<I32>(values + vector * V::kLanes) & 0x7FFFFFFF);
    const auto peak = as<F32>(across_lanes(magnitudes, [](I32 a, I32 b) HONE_LAMBDA { return greater(a, b); }));
    const float scale = peak[0] / 127;
    const F32 inverse = splat<F32>(scale >= 0x1p-126F ? 127 / peak[0] : 0.0F);
    I32 steps[kVectors < 4 ? 4 : kVectors] = {};
    I32 sums[kGroups] = {};
    HONE_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      const F32 rounded = load<F32>(values + vector * V::kLanes) * inverse + kRounder;
      steps[vector] = as<I32>(as<typename V::U32>(rounded) << 16) >> 16;
      sums[vector * kGroups / kVectors] += steps[vector];
    }
    constexpr int kStored = V::kBytes < kBlockValues ? V::kBytes : kBlockValues;
    HONE_UNROLL
    for (int vector = 0; vector < kVectors; vector += 4) {
      const auto bytes = V::narrow(steps[vector], steps[vector + 1], steps[vector + 2], steps[vector + 3]);
      std::int32_t* words = block.words + vector * V::kLanes / 4;
      if constexpr (kWords == 8) {
        std::memcpy(words, &bytes, kStored);
      } else {
        const auto even = as<typename V::I16>(as<typename V::U16>(bytes) << 8) >> 8;
        const auto odd = as<typename V::I16>(bytes) >> 8;
        std::memcpy(words, &even, kStored);
        std::memcpy(words + 8, &odd, kStored);
      }
    }
    block.scale = scale;
    HONE_UNROLL
    for (int group = 0; group < kGroups; ++group) {
      block.sums[group] = static_cast<float>(sum_of_lanes(sums[group])[0]) * scale;
      block.shifts[group] = block.sums[group] * code_shift;
    }
  }
}

template <class V>
void finish_totals(const FinishCall& shared) {
  using F32 = typename V::F32;
  const FinishCall call = shared;
  const Clamp<V> clamp(call.clamp);
  for (int line = 0; line < call.extent.lines; ++line) {
    const std::ptrdiff_t first = line * call.stride;
    // The next panel's part of the line arrives while that is multiplied.
    const std::ptrdiff_t next = std::ptrdiff_t{4} * call.extent.width;
    for_each_vector<V::kLanes>(call.extent.width, [&](std::ptrdiff_t at, int count) HONE_LAMBDA {
      const auto biased = [&](const float* totals, const float* bias) HONE_LAMBDA {
        return load<F32>(totals + first + at) + (bias != nullptr ? load<F32>(bias + at) : F32{});
      };
      F32 result = clamp(biased(call.totals, call.bias));
      if (call.gates != nullptr) {
        const F32 gate = biased(call.gates, call.gate_bias);
        result *= gate / exp_of_minus<V>(gate, 1);
      }
      if (call.addend.data != nullptr) {
        const std::byte* addend = call.addend.data + line * call.addend.stride + 4 * at;
        result += load_floats<V>(addend, count);
        __builtin_prefetch(addend + next, 0, 2);
      }
      std::byte* output = call.output.data + line * call.output.stride + 4 * at;
      store_floats<V>(output, result, count);
      __builtin_prefetch(output + next, 1, 2);
    });
  }
}

}  // namespace hone::cpu
