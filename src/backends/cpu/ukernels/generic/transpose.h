#pragma once

#include "backends/cpu/ukernels/generic/lanes.h"

namespace hone::cpu {

/// Interleaving the upper lines of a square with the lower ones, once for each bit of its side, transposes it.
template <class Vector, int kSide>
HONE_INLINE void transpose_square(Vector (&square)[kSide]) {
  HONE_UNROLL
  for (int span = 1; span < kSide; span *= 2) {
    Vector before[kSide];
    HONE_UNROLL
    for (int at = 0; at < kSide; ++at) before[at] = square[at];
    HONE_UNROLL
    for (std::ptrdiff_t at = 0; at < kSide / 2; ++at) {
      square[2 * at] = interleave_lanes<0>(before[at], before[at + kSide / 2]);
      square[2 * at + 1] = interleave_lanes<kSide / 2>(before[at], before[at + kSide / 2]);
    }
  }
}

template <class V>
void transpose_words(Source source, Target target, Extent extent) {
  using F32 = typename V::F32;
  constexpr int kSide = V::kLanes;
  for (int line = 0; line < extent.lines; line += kSide) {
    const int lines = extent.lines - line;
    for (std::ptrdiff_t word = 0; word < extent.width; word += kSide) {
      const int words = extent.width - static_cast<int>(word);
      const std::byte* from = source.data + line * source.stride + 4 * word;
      F32 square[kSide];
      HONE_UNROLL
      for (int at = 0; at < kSide; ++at, from += source.stride)
        square[at] = at < lines ? load_floats<V>(from, words) : F32{};
      transpose_square(square);
      std::byte* to = target.data + word * target.stride + std::ptrdiff_t{4} * line;
      HONE_UNROLL
      for (int at = 0; at < kSide; ++at, to += target.stride) {
        if (at < words) store(to, square[at]);
      }
    }
  }
}

}  // namespace hone::cpu
