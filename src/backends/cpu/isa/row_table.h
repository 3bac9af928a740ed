// Instantiates RowKernels.
#pragma once

#include "backends/cpu/isa/hybrid.h"
#include "backends/cpu/isa/lines.h"
#include "backends/cpu/isa/pooling.h"

namespace hone::cpu {

template <class V>
RowKernels make_row_kernels() {
  return {
      .rescale = rescale<V>,
      .max_pool_float = pool<FloatReducer<V, false>>,
      .average_pool_float = pool<FloatReducer<V, true>>,
      .max_pool_bytes = pool<ByteMaximum<V>>,
      .average_pool_bytes = pool<ByteAverage<V>>,
      .sum_float_lines = sum_float_lines<V>,
      .sum_byte_lines = sum_byte_lines<V>,
      .average_each_line = average_each_line<V>,
      .softmax_each_line = softmax_each_line<V>,
  };
}

}  // namespace hone::cpu
