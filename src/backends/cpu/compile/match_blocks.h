#pragma once

#include <optional>

#include "backends/cpu/layers/layer.h"
#include "runtime/step.h"

namespace hone::cpu {

/// The step of blockwise or 16-bit products that ends with the node. It takes in a norm before them, the layers just
/// before it that read the same input, a gate of the form swish(a) * b, and the ADD of a residual.
std::optional<Step> block_product_step(const NodeView& node, const Toolkit& toolkit, int threads);

}  // namespace hone::cpu
