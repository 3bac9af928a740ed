// AVX2's tiles with dot products that accumulate: 12 sums, 2 weights and a pixel.
#pragma once

#include "backends/cpu/ukernels/generic/block_products.h"
#include "backends/cpu/ukernels/generic/gemm.h"

namespace hone::cpu {

/// `Dots` is AVX2 with dot_int16() and dot_int8(), so that tests can put a scalar model in their place.
template <class Dots>
struct AvxVnni : Dots {
  static constexpr int kPanelVectors = 2;
  static constexpr int kTileRows[kPanelVectors] = {8, 6};

  static void extend(KernelTable& table) {
    table.gemm_int16 = {gemm<AvxVnni, Int16Product<AvxVnni>>};
    table.gemm_int8 = {gemm<AvxVnni, ByteProduct<AvxVnni>>};
    set_coded_products<AvxVnni, ByteDots<AvxVnni>::template For>(table.blockwise);
  }
};

}  // namespace hone::cpu
