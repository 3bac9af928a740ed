#pragma once

#include "graph/graph.h"

namespace hone {

/// Where only strided 1 x 1 convolutions read an image, the pixels that they step over need not be computed: the stride
/// moves up through elementwise nodes and 1 x 1 convolutions, and into the first wider one. The result holds for all
/// sizes.
void hoist_strides(Graph& graph);

}  // namespace hone
