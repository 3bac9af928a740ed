// Instantiates a KernelTable.
#pragma once

#include "backends/cpu/isa/depthwise.h"
#include "backends/cpu/isa/elementwise.h"
#include "backends/cpu/isa/gemm.h"
#include "backends/cpu/isa/requantize.h"
#include "backends/cpu/isa/row_table.h"
#include "backends/cpu/isa/staging.h"
#include "backends/cpu/isa/tables.h"

namespace hone::cpu {

/// Instantiates every kernel for the instruction set V, around its products.
template <class V>
KernelTable make_table(const char* name, const MatrixKernels& products) {
  KernelTable table{products, make_row_kernels<V>(), name};
  table.depthwise = depthwise<V>;
  table.requantize = requantize<V>;
  table.bytes_to_int16 = bytes_to_int16<V>;
  table.bytes_to_floats = bytes_to_floats<V>;
  table.flip_bytes = flip_bytes<V>;
  table.map_floats = map_floats<V>;
  table.add_bytes = add_bytes<V>;
  table.multiply_bytes = multiply_bytes<V>;
  table.look_up_bytes = look_up_bytes<V>;
  return table;
}

}  // namespace hone::cpu
