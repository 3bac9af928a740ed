// From floats to the pixels of a bfloat16 product.
#pragma once

#include "backends/cpu/ukernels/generic/input_packing.h"

namespace hone::cpu {

/// V::to_bfloat16() rounds a vector of floats to half a vector.
template <class V>
void floats_to_bfloat16(Source source, Target target, Extent extent) {
  pack_lines<V::kLanes>(
      source, target, extent, [](const std::byte* from, std::byte* to, std::ptrdiff_t start, int count) HONE_LAMBDA {
        store_bytes(to + 2 * start, V::to_bfloat16(load_floats<V>(from + 4 * start, count)), 2 * count);
      });
}

}  // namespace hone::cpu
