// A product whose right-hand matrix is no constant, and so is packed while the model runs.
#pragma once

#include "backends/cpu/packing/panels.h"

namespace hone::cpu {

class DenseProduct {
 public:
  /// `matrix` has one run, and no values yet.
  DenseProduct(const WeightMatrix& matrix, Operand operand, const KernelTable& kernels)
      : matrix_(matrix), panels_(matrix, operand, kernels) {}

  std::size_t packed_bytes() const { return panels_.bytes; }
  /// `packed` may hold anything before.
  void pack(const void* values, std::byte* packed) const;
  /// The rows have room for kRunSlackBytes after them, unless they are floats. See GemmCall for the output.
  void multiply(const std::byte* packed, Source rows, int count, Target output) const;

 private:
  WeightMatrix matrix_;
  Panels panels_;
};

}  // namespace hone::cpu
