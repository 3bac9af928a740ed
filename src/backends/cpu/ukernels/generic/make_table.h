// Instantiates a KernelTable.
#pragma once

#include "backends/cpu/ukernels/generic/bounded.h"
#include "backends/cpu/ukernels/generic/cached_attention.h"
#include "backends/cpu/ukernels/generic/depthwise.h"
#include "backends/cpu/ukernels/generic/depthwise_int8.h"
#include "backends/cpu/ukernels/generic/dots.h"
#include "backends/cpu/ukernels/generic/elementwise.h"
#include "backends/cpu/ukernels/generic/float16_products.h"
#include "backends/cpu/ukernels/generic/gemm.h"
#include "backends/cpu/ukernels/generic/input_packing.h"
#include "backends/cpu/ukernels/generic/requantize.h"
#include "backends/cpu/ukernels/generic/row_product.h"
#include "backends/cpu/ukernels/generic/row_table.h"
#include "backends/cpu/ukernels/generic/sparse.h"
#include "backends/cpu/ukernels/generic/winograd.h"
#include "backends/cpu/ukernels/generic/winograd_1d.h"
#include "backends/cpu/ukernels/generic/winograd_outliers.h"
#include "backends/cpu/ukernels/tables.h"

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
  table.winograd_1d = {transform_input_1d<V>, transform_output_1d<V>};
  table.find_peaks = find_peaks<V>;
  table.convolve_pixel = convolve_pixel<V>;
  table.winograd_int16 = make_winograd_kernels<V, typename V::I16, typename V::U32>();
  table.depthwise = depthwise<V>;
  table.depthwise_int8 = Int8Depthwise<V>::run;
  table.requantize = requantize<V>;
  table.add_to_lines = add_to_lines<V>;
  table.int8_to_int16 = int8_to_int16<V>;

  table.flip_bytes = flip_bytes<V>;
  table.map_floats = map_floats<V>;
  table.add_int8 = add_int8<V>;
  table.multiply_int8 = multiply_int8<V, false>;
  table.prelu_int8 = multiply_int8<V, true>;
  table.look_up_int8 = look_up_int8<V>;
  table.blockwise = make_block_kernels<V>();
  table.attention = make_attention_kernels<V>();
  return table;
}

}  // namespace hone::cpu
