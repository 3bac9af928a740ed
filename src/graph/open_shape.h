#pragma once

#include "graph/graph.h"

namespace hone {

/// The shape, with kUnknownSize on its open axes.
inline const Shape& open_shape(const Tensor& tensor) {
  return tensor.signature.empty() ? tensor.shape : tensor.signature;
}

}  // namespace hone
