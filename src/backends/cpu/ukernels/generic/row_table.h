// Instantiates RowKernels.
#pragma once

#include "backends/cpu/ukernels/generic/blend.h"
#include "backends/cpu/ukernels/generic/dynamic_range.h"
#include "backends/cpu/ukernels/generic/functions.h"
#include "backends/cpu/ukernels/generic/lines.h"
#include "backends/cpu/ukernels/generic/nibbles.h"
#include "backends/cpu/ukernels/generic/pooling.h"
#include "backends/cpu/ukernels/generic/reduce.h"
#include "backends/cpu/ukernels/generic/transpose.h"

namespace hone::cpu {

template <class V>
RowKernels make_row_kernels() {
  RowKernels kernels{
      .find_range = find_range<V>,
      .quantize_row = quantize_row<V>,
      .rescale = rescale<V>,
      .widen_weights = widen_weights<V>,
      .multiply_nibbles = {multiply_nibbles<V, NibblesAsInt16<V>>},
      .widen_nibbles = {widen_nibbles<V, NibblesAsInt16<V>>, widen_nibbles<V, NibblesAsBytes<V>>},
      .max_pool_float = pool_floats<V, false>,
      .average_pool_float = pool_floats<V, true>,
      .max_pool_int8 = max_pool_int8<V>,
      .average_pool_int8 = average_pool_int8<V>,
      .reduce_each_line = reduce<V, EachLine>,
      .reduce_across_lines = reduce<V, AcrossLines>,
      .normalize_each_line = normalize_each_line<V>,
      .softmax_each_line = softmax_each_line<V>,
      .transpose_words = transpose_words<V>,
      .scale_each_line = scale_each_line<V>,
      .share_to_bytes = share_to_bytes<V>,
      .quantize_floats = quantize_floats<V>,
      .quantize_to_int16 = quantize_to_int16<V>,
      .dequantize = dequantize<V>,
      .apply_function = apply_function<V>,
      .advance_cells = advance_cells<V>,
      .blend_floats = blend_floats<V>,
      .blend_int8 = blend_int8<V>,
      .blend_uint8 = blend_uint8<V>,
  };
  if constexpr (requires(typename V::I32 any) { V::dot_int8(any, any, any); }) {
    using I32 = typename V::I32;
    kernels.multiply_nibbles[1] = multiply_nibbles<V, NibblesAsBytes<V>>;

    kernels.nibble_bytes =
        V::dot_int8(I32{}, splat<I32>(0xFF), splat<I32>(1))[0] < 0 ? RowForm::kSigned : RowForm::kUnsigned;
  }
  return kernels;
}

}  // namespace hone::cpu
