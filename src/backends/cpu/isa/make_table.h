// Instantiates a KernelTable.
#pragma once

#include "backends/cpu/isa/bounded.h"
#include "backends/cpu/isa/depthwise.h"
#include "backends/cpu/isa/depthwise_bytes.h"
#include "backends/cpu/isa/dots.h"
#include "backends/cpu/isa/elementwise.h"
#include "backends/cpu/isa/gemm.h"
#include "backends/cpu/isa/requantize.h"
#include "backends/cpu/isa/row_product.h"
#include "backends/cpu/isa/row_table.h"
#include "backends/cpu/isa/sparse.h"
#include "backends/cpu/isa/staging.h"
#include "backends/cpu/isa/tables.h"
#include "backends/cpu/isa/winograd.h"
#include "backends/cpu/isa/winograd_outliers.h"

namespace hone::cpu {

/// Instantiates every kernel for the instruction set V, around its products.
template <class V>
KernelTable make_table(const char* name, const MatrixKernels& products) {
  KernelTable table{products, make_row_kernels<V>(), name};
  table.row_float = multiply_row<V, true>;
  if constexpr (V::kBytes > 16) table.row_int16_by_int8 = multiply_row<V, false>;
  table.dot_windows = dot_windows<V>;
  table.sparse = make_sparse_kernels<V>();
  if constexpr (requires { V::multiply_pairs; }) {
    table.bounded_unsigned = BoundedProduct<V, false>::table();
    table.bounded_signed = BoundedProduct<V, true>::table();
  }
  table.winograd_float = make_winograd_kernels<V, typename V::F32, typename V::F32>();
  table.find_peaks = find_peaks<V>;
  table.convolve_pixel = convolve_pixel<V>;
  table.winograd_int16 = make_winograd_kernels<V, typename V::I16, typename V::U32>();
  table.depthwise = depthwise<V>;
  table.depthwise_bytes = ByteDepthwise<V>::run;
  table.requantize = requantize<V>;
  table.add_to_lines = add_to_lines<V>;
  table.bytes_to_int16 = bytes_to_int16<V>;

  table.flip_bytes = flip_bytes<V>;
  table.map_floats = map_floats<V>;
  table.add_bytes = add_bytes<V>;
  table.multiply_bytes = multiply_bytes<V, false>;
  table.leak_bytes = multiply_bytes<V, true>;
  table.look_up_bytes = look_up_bytes<V>;
  return table;
}

}  // namespace hone::cpu
