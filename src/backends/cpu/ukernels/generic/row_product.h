// One pixel times several panels at once. It waits for memory, which delivers half as much again to four streams as
// to one. The sums are those of the matrix kernel, bit for bit.
#pragma once

#include <type_traits>

#include "backends/cpu/ukernels/generic/vector.h"

namespace hone::cpu {

/// Floats, or int16 times weights that are stored as int8.
template <class V, bool kIsFloat>
void multiply_row(const GemmCall& call, std::ptrdiff_t panel_bytes) {
  using Vector = std::conditional_t<kIsFloat, typename V::F32, typename V::I32>;
  constexpr int kVectors = kRowPanels * V::kPanelVectors;
  constexpr int kWeightBytes = kIsFloat ? V::kBytes : V::kBytes / 2;
  const auto place = [panel_bytes](int vector, int bytes) HONE_LAMBDA {
    return vector / V::kPanelVectors * panel_bytes + vector % V::kPanelVectors * bytes;
  };
  Vector sums[kVectors];
  HONE_UNROLL
  for (int vector = 0; vector < kVectors; ++vector) sums[vector] = load<Vector>(call.starts + place(vector, V::kBytes));
  const std::byte* weights = call.weights;
  for (int run = 0; run < call.run_count; ++run) {
    const std::byte* input = call.pixels[0] + call.run_offsets[run];
    for (int left = call.run_groups; left > 0; --left, input += 4, weights += V::kPanelVectors * kWeightBytes) {
      const auto pixel = splat<Vector>(load<std::conditional_t<kIsFloat, float, std::int32_t>>(input));
      HONE_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) {
        const std::byte* from = weights + place(vector, kWeightBytes);
        if constexpr (kIsFloat) {
          sums[vector] = V::multiply_add(pixel, load<Vector>(from), sums[vector]);
        } else {
          sums[vector] = V::dot_int16(sums[vector], pixel, as<Vector>(V::widen(load<typename V::HalfI8>(from))));
        }
      }
    }
  }
  HONE_UNROLL
  for (int vector = 0; vector < kVectors; ++vector) {
    if constexpr (kIsFloat) sums[vector] = Clamp<V>(call.clamp)(sums[vector]);
    store(call.output.data + vector * V::kBytes, sums[vector]);
  }
}

}  // namespace hone::cpu
