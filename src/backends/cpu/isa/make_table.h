#pragma once

#include "backends/cpu/isa/depthwise.h"
#include "backends/cpu/isa/elementwise.h"
#include "backends/cpu/isa/gemm.h"
#include "backends/cpu/isa/lines.h"
#include "backends/cpu/isa/pooling.h"
#include "backends/cpu/isa/requantize.h"
#include "backends/cpu/isa/staging.h"

namespace hone::cpu {

/// Instantiates every kernel for the instruction set V.
template <class V>
KernelTable make_table(const char* name) {
  return {
      .name = name,
      .lanes = V::kLanes,
      .panel_vectors = V::kPanelVectors,
      .gemm_float = gemm<V, FloatProduct<V>>,
      .gemm_int16 = gemm<V, Int16Product<V>>,
      .gemm_int16_by_int8 = gemm<V, WideningProduct<V>>,
      .gemm_bytes = nullptr,
      .depthwise = depthwise<V>,
      .requantize = requantize<V>,
      .rescale = rescale<V>,
      .bytes_to_int16 = bytes_to_int16<V>,
      .bytes_to_floats = bytes_to_floats<V>,
      .bytes_to_unsigned = bytes_to_unsigned<V>,
      .max_pool_float = pool<FloatReducer<V, false>>,
      .average_pool_float = pool<FloatReducer<V, true>>,
      .max_pool_bytes = pool<ByteMaximum<V>>,
      .average_pool_bytes = pool<ByteAverage<V>>,
      .sum_float_lines = sum_float_lines<V>,
      .sum_byte_lines = sum_byte_lines<V>,
      .average_each_line = average_each_line<V>,
      .softmax_each_line = softmax_each_line<V>,
      .map_floats = map_floats<V>,
      .add_bytes = add_bytes<V>,
      .multiply_bytes = multiply_bytes<V>,
      .look_up_bytes = look_up_bytes<V>,
  };
}

}  // namespace hone::cpu
