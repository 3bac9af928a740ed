// From stored bytes to the forms that the products take.
#pragma once

#include "backends/cpu/ukernels/generic/vector.h"

namespace hone::cpu {

template <int kStep, class Convert>
static HONE_INLINE void pack_lines(Source source, Target target, Extent extent, const Convert& convert) {
  for (int line = 0; line < extent.lines; ++line, source.data += source.stride, target.data += target.stride) {
    for_each_vector<kStep>(extent.width, [&](std::ptrdiff_t start, int count)
                                             HONE_LAMBDA { convert(source.data, target.data, start, count); });
  }
}

template <class V>
void int8_to_int16(Source source, Target target, Extent extent, Int8Input input) {
  const auto zero = splat<typename V::I16>(static_cast<std::int16_t>(input.zero));
  const auto flip = splat<typename V::I16>(static_cast<std::int16_t>(input.flip));
  pack_lines<V::kBytes / 2>(
      source, target, extent, [&](const std::byte* from, std::byte* to, std::ptrdiff_t start, int count) HONE_LAMBDA {
        store_bytes(to + 2 * start, (V::widen(load_bytes<typename V::HalfI8>(from + start, count)) ^ flip) - zero,
                    2 * count);
      });
}

template <class V>
void flip_bytes(Source source, Target target, Extent extent, std::int8_t bits) {
  const auto flip = splat<typename V::I8>(bits);
  pack_lines<V::kBytes>(source, target, extent,
                        [&](const std::byte* from, std::byte* to, std::ptrdiff_t start, int count) HONE_LAMBDA {
                          store_bytes(to + start, load_bytes<typename V::I8>(from + start, count) ^ flip, count);
                        });
}

}  // namespace hone::cpu
