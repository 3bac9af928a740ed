#pragma once

#include "backends/cpu/layers/layer.h"
#include "runtime/step.h"

namespace hone::cpu {

/// A layer with its epilogue, from input 0 of a step to output 0.
struct FusedLayer {
  /// Its nodes and operands; it has no work yet.
  Step step;
  Layer layer;
  Epilogue epilogue;
  /// Of output 0, which has more channels than the layer if that writes its part of a concatenation.
  Frame whole_output = layer.output;
  int first_channel = 0;

  Rows<const std::byte> input_rows(const Operands& io, int image) const {
    return layer.input.dense_rows(io.in<std::byte>(0), image);
  }
  Rows<std::byte> output_rows(const Operands& io, int image) const {
    return whole_output.dense_rows(io.out<std::byte>() + std::ptrdiff_t{first_channel} * whole_output.element_bytes,
                                   image);
  }
};

}  // namespace hone::cpu
